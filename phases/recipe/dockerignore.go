package recipe

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/sag/sag/internal/git"
)

// ignoreFiles returns the ignore files that must change for a Dockerfile in root to copy no more
// than a sandbox gets. One that is there keeps its lines, and gets the missing ones at its end, where they win.
func ignoreFiles(root *os.Root, needed []string) ([]File, error) {
	wanted, err := git.DockerIgnore(context.Background(), root.Name(), needed)
	if err != nil {
		return nil, err
	}
	var files []File
	// If the second is there, BuildKit reads it in place of the first.
	for i, name := range []string{".dockerignore", "Dockerfile.dockerignore"} {
		old, err := root.ReadFile(name)
		switch absent := errors.Is(err, fs.ErrNotExist); {
		case absent && i > 0:
			continue
		case err != nil && !absent:
			return nil, err
		}
		inForce := map[string]bool{}
		for line := range strings.Lines(string(old)) {
			if line = strings.TrimSpace(line); strings.HasPrefix(line, "!") {
				clear(inForce)
			}
			inForce[line] = true
		}
		missing := slices.DeleteFunc(slices.Clone(wanted), func(line string) bool { return inForce[line] })
		if len(missing) == 0 {
			continue
		}
		if len(old) > 0 {
			old = append(old, '\n')
		}
		added := "# Added by sag export: credentials, and files that git ignores.\n" + strings.Join(missing, "\n") + "\n"
		files = append(files, File{Name: name, Content: append(old, added...)})
	}
	return files, nil
}
