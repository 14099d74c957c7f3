package recipe

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/sag/sag/internal/cli"
	"github.com/sag/sag/internal/text"
)

// A File is one file of an export. Its name is slash-separated and relative to the repository's root.
type File struct {
	Name    string
	Content []byte
}

const dockerfileName = "Dockerfile"

// Export returns the recipe in a format: "dockerfile", "standalone", "devcontainer", "environment", "task" or "json".
// Images are built on base, or on ubuntu:24.04 if it is empty.
func (r *Recipe) Export(format, base string) ([]File, error) {
	switch format {
	case "dockerfile", "standalone":
		content, err := r.dockerfile(base, format == "standalone")
		return []File{{dockerfileName, content}}, err
	case "task":
		task, _, err := r.Task()
		if err != nil {
			return nil, err
		}
		var content bytes.Buffer
		err = cli.PrintJSON(&content, task)
		return []File{{"task.json", content.Bytes()}}, err
	case "devcontainer":
		byName, err := r.devcontainer(base)
		var files []File
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			files = append(files, File{".devcontainer/" + name, byName[name]})
		}
		return files, err
	case "environment":
		environment, err := r.Environment()
		if err != nil {
			return nil, err
		}
		// The file has no field for versions.
		var note []byte
		versions := r.ToolVersions()
		for _, name := range slices.Sorted(maps.Keys(versions)) {
			note = fmt.Appendf(note, "# The run had, as a line of .tool-versions: %s %s\n", name, text.Line(versions[name]))
		}
		return []File{{EnvironmentFile, append(note, environment.YAML()...)}}, nil
	case "json":
		content, err := json.MarshalIndent(r, "", "  ")
		return []File{{"recipe.json", append(content, '\n')}}, err
	}
	return nil, fmt.Errorf("there is no format %q: use dockerfile, standalone, devcontainer, environment, task or json", format)
}

// WriteFiles writes files into a folder and returns their paths. If one is there already with
// other content, nothing is written. A Dockerfile comes with a .dockerignore, or with more lines
// in the one that is there. The folder may be an untrusted repository: no link leads out of it.
func WriteFiles(folder string, files []File) (paths []string, err error) {
	return writeFiles(folder, files, nil)
}

// WriteFiles is like the function WriteFiles. Its .dockerignore also lets in the run's sources that the folder does not have yet.
func (r *Recipe) WriteFiles(folder string, files []File) (paths []string, err error) {
	return writeFiles(folder, files, r.files)
}

func writeFiles(folder string, files []File, needed []string) (paths []string, err error) {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var ignores []File
	for _, file := range files {
		switch old, err := root.ReadFile(file.Name); {
		case err == nil && !bytes.Equal(old, file.Content):
			return nil, fmt.Errorf("%s is there already: move it away, or write into another folder", filepath.Join(folder, file.Name))
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return nil, fmt.Errorf("cannot write into %s: %w", folder, err)
		}
		if file.Name == dockerfileName {
			if ignores, err = ignoreFiles(root, needed); err != nil {
				return nil, fmt.Errorf("cannot write a .dockerignore into %s: %w", folder, err)
			}
		}
	}
	for _, file := range slices.Concat(ignores, files) {
		if err := cmp.Or(root.MkdirAll(path.Dir(file.Name), 0o755), root.WriteFile(file.Name, file.Content, 0o644)); err != nil {
			return paths, fmt.Errorf("cannot write into %s: %w", folder, err)
		}
		paths = append(paths, filepath.Join(folder, file.Name))
	}
	return paths, nil
}
