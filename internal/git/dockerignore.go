package git

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/lists"
)

// privateInGit is what a .git holds of the user's own: a remote's URL may have a token in it.
var privateInGit = []string{"**/.git/config", "**/.git/config.worktree", "**/.git/modules/**/config", "**/.git/hooks", "**/.git/logs"}

// anyName matches a line of a .gitignore that means a name at any depth, and reads the same in a .dockerignore.
var anyName = lazy.Compile(`^[\w.*-]*\w[\w.*-]*/?$`)

// DockerIgnore returns lines for a .dockerignore that keep out of an image what a checkout of the
// folder lacks: each such file that is there now, and the names that later ones are likely to have.
// No line hides a file of the checkout, or one of needed.
func DockerIgnore(ctx context.Context, folder string, needed []string) ([]string, error) {
	s := newSource(Request{Location: folder})
	defer s.Close()
	folder, err := filepath.Abs(folder)
	if err == nil {
		err = s.fetch(ctx, Request{Location: folder})
	}
	if err != nil && !errors.Is(err, errEmpty) {
		return nil, err
	}
	taken := newListing(s.trees)
	patterns := privateNames(slices.AppendSeq(slices.Clone(needed), maps.Keys(taken.files)), readSmall(filepath.Join(folder, ".gitignore")))
	lines := anywhere(patterns)
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || taken.files[name] != nil {
			return err
		}
		if entry.Name() != ".git" && !matchesAny(patterns, entry.Name()) && !isEmptyFolder(filepath.Join(folder, name)) {
			lines = append(lines, strings.Map(literal, name))
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return lines, err
}

// UsualDockerIgnore is DockerIgnore for a folder that is not at hand.
func UsualDockerIgnore(needed []string) []string { return anywhere(privateNames(needed, "")) }

func anywhere(patterns []string) []string {
	lines := slices.Clone(privateInGit)
	for _, pattern := range patterns {
		lines = append(lines, "**/"+pattern)
	}
	return lines
}

// privateNames returns the patterns for credentials, and those of a .gitignore, that match nothing in the paths.
func privateNames(paths []string, gitignore string) []string {
	inUse := map[string]bool{}
	for _, name := range paths {
		for part := range strings.SplitSeq(name, "/") {
			inUse[part] = true
		}
	}
	delete(inUse, "")
	inUse[".git"] = true
	names := slices.Collect(maps.Keys(inUse))

	// A template such as .env.example rules the wider pattern out.
	patterns := slices.Concat(credentialNames, []string{".envrc", ".env.local", ".env.*.local", ".env.prod*"})
	for line := range strings.Lines(gitignore) {
		if line = strings.TrimSpace(line); anyName.MatchString(line) && !strings.Contains(line, "**") {
			patterns = lists.AppendNew(patterns, strings.TrimSuffix(line, "/"))
		}
	}
	return slices.DeleteFunc(patterns, func(pattern string) bool { return matchesAny([]string{pattern}, names...) })
}

// literal puts "any one character" in place of one that may mean something in a .dockerignore.
func literal(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._-/", r) {
		return r
	}
	return '?'
}

func isEmptyFolder(name string) bool {
	if info, err := os.Lstat(name); err != nil || !info.IsDir() {
		return false
	}
	entries, err := os.ReadDir(name)
	return err == nil && len(entries) == 0
}
