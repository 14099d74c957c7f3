package recipe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sag/sag/internal/git"
)

// sources copies the build's context through a stage of its own, which deletes what a sandbox does not get.
// So the image has no credentials, with or without a .dockerignore.
func (r *Recipe) sources(d *dockerfile) (err error) {
	private, folder := git.UsualDockerIgnore(r.files), r.Repository.Location
	if len(r.files) > 0 && filepath.IsAbs(folder) {
		if _, gone := os.Lstat(filepath.Join(folder, r.files[0])); gone == nil {
			if private, err = git.DockerIgnore(context.Background(), folder, r.files); err != nil {
				return fmt.Errorf("cannot look for credentials in %s: %w", folder, err)
			}
		}
	}
	var globs strings.Builder
	for i, glob := range private {
		if globs.WriteString(" "); i%6 == 0 {
			globs.WriteString("\\\n      ")
		}
		globs.WriteString(glob)
	}
	d.section("Sources, without credentials and ignored files")
	d.line("FROM toolchains AS sources\nCOPY --chown=sag:sag . /tmp/context")
	d.line("RUN cd /tmp/context; shopt -s globstar dotglob; rm -rf --%s; \\\n    [ ! -f .git/index ] || git clean -ffdXq", &globs)
	d.line("FROM toolchains\nCOPY --from=sources --chown=sag:sag /tmp/context .")
	return nil
}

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
