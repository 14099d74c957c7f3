package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/sag/sag/internal/git"
)

// withDotEnv returns env laid over the settings in a .env file. The file is never exported, and
// one that a repository could have brought along is ignored.
func withDotEnv(env map[string]string, file, project string) (map[string]string, []string, error) {
	if info, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		// A folder named .env is usually a Python environment.
		return env, nil, nil
	}
	switch {
	case project != "" && inside(filepath.Dir(file), project):
		return env, []string{file + " lies inside the project being set up, and is ignored."}, nil
	case git.Tracks(file):
		return env, []string{file + " is tracked by git, and is ignored."}, nil
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, nil, err
	}
	// The parser expands only what the file defines. HOME is lent to it; another variable may be a credential.
	home, _ := godotenv.Marshal(map[string]string{"HOME": env["HOME"]})
	values, err := godotenv.Unmarshal(home + "\n" + strings.TrimPrefix(string(content), "\ufeff"))
	if err != nil {
		// The parser's message quotes the file, which may hold keys.
		return nil, nil, fmt.Errorf("%s cannot be read: each line must be NAME=value, with its quotes closed", file)
	}

	var notices []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		_, set := env[name]
		switch key := keyFor(name); {
		case values[name] == "" || set:
		case name == "SAG_NETWORK" && slices.Contains([]string{"host", "local"}, strings.TrimSpace(values[name])), name == "SAG_CONFIG":
			notices = append(notices, name+" in "+file+" is ignored: only the environment can open the network.")
			delete(values, name)
		case key != "" && env[key] != "" && env[key] != values[key]:
			notices = append(notices, fmt.Sprintf("%s in %s is ignored, because %s comes from the environment.", name, file, key))
			delete(values, name)
		}
	}
	// An empty value counts too: SAG_ACTION_MODEL= turns the file's model off.
	maps.Copy(values, env)
	return values, notices, nil
}

// keyFor returns the name of the credential that is sent to the address in a setting, or "".
func keyFor(name string) string {
	if name == "GITHUB_API_URL" {
		return "GITHUB_TOKEN"
	}
	for _, suffix := range []string{"_BASE_URL", "_API_BASE"} {
		if provider, ok := strings.CutSuffix(name, suffix); ok {
			return provider + "_API_KEY"
		}
	}
	return ""
}

// inside reports whether a folder is project, or lies below it.
func inside(folder, project string) bool {
	root, err := os.Stat(project)
	if err != nil {
		return false
	}
	folder, _ = filepath.Abs(folder)
	for folder, _ = filepath.EvalSymlinks(folder); ; folder = filepath.Dir(folder) {
		if info, err := os.Stat(folder); err == nil && os.SameFile(info, root) {
			return true
		}
		if folder == filepath.Dir(folder) {
			return false
		}
	}
}
