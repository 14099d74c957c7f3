package ci

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode/utf16"

	"github.com/sag/sag/internal/ecosystems/lifecycle"
)

// A Task is an acceptance task: a commit, and the commands that must pass on it in order.
type Task struct {
	SchemaVersion int        `json:"schema_version,omitempty" jsonschema:"enum=1"`
	Repo          string     `json:"repo" jsonschema:"pattern=^[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+$" jsonschema_description:"owner/name"`
	SHA           string     `json:"sha" jsonschema:"pattern=^[0-9a-f]{40}$" jsonschema_description:"a full commit of 40 lower-case hex digits"`
	Steps         []TaskStep `json:"steps" jsonschema:"minItems=1,maxItems=32"`
}

// A TaskStep is one command of a Task.
type TaskStep struct {
	ID string `json:"id" jsonschema:"pattern=^[A-Za-z0-9_-]+$,maxLength=64" jsonschema_description:"letters, digits, _ and -"`
	// Runner is "maven", "gradle", "native" for a ./ executable of the repository, or "shell" for any other program.
	Runner string `json:"runner" jsonschema:"enum=maven,enum=gradle,enum=native,enum=shell"`
	// Argv is literal: no shell expands it.
	Argv []string `json:"argv" jsonschema:"minItems=1,maxItems=256"`
	// Cwd is relative to the checkout.
	Cwd string `json:"cwd,omitempty" jsonschema:"minLength=1"`
	// JavaMajor pins the JVM that launches Maven or Gradle.
	JavaMajor    int    `json:"java_major,omitempty" jsonschema:"minimum=1,maximum=99"`
	MavenVersion string `json:"maven_version,omitempty" jsonschema:"pattern=^[0-9]+[.][0-9]+[.][0-9]+$" jsonschema_description:"an exact version such as 3.9.9"`
}

// ParseTask reads the content of a task.json. Its errors name the file as name.
func ParseTask(name string, data []byte) (*Task, error) { return parse[Task](name, data, maxTask) }

func (t *Task) normalise() error {
	t.SchemaVersion = 1
	seen := map[string]bool{}
	for i := range t.Steps {
		step := &t.Steps[i]
		if seen[step.ID] {
			return fmt.Errorf("steps[%d].id: an earlier step is also called %q", i, step.ID)
		}
		seen[step.ID] = true
		if step.Cwd == "" {
			step.Cwd = "."
		}
		if err := step.check(); err != nil {
			return fmt.Errorf("steps[%d].%w", i, err)
		}
	}
	return nil
}

func (s TaskStep) check() error {
	for i, word := range s.Argv {
		if strings.ContainsAny(word, "\x00\r\n") {
			return fmt.Errorf("argv[%d]: a word cannot hold NUL or a line break", i)
		}
	}
	program := s.Argv[0]
	switch {
	case program == "":
		return errors.New("argv[0]: the program's name is empty")
	case !inside(s.Cwd):
		return fmt.Errorf("cwd: %q is not a clean relative path inside the repository, such as . or core/api", s.Cwd)
	case s.Runner == "native" && (!strings.HasPrefix(program, "./") || strings.Contains(program+"/", "/../")):
		return fmt.Errorf("argv[0]: a native step runs a file of the repository, such as ./build/app, and not %q", program)
	case s.onJVM() && BuildTool(program) != s.Runner:
		return fmt.Errorf("argv[0]: %q does not start %s; give each word apart, or use the runner \"shell\"", program, s.Runner)
	case s.JavaMajor != 0 && !s.onJVM():
		return errors.New("java_major: only a maven or gradle step can pin its JVM")
	case s.MavenVersion != "" && s.Runner != "maven":
		return errors.New("maven_version: only a maven step can pin Maven")
	}
	return nil
}

func inside(dir string) bool {
	return path.Clean(dir) == dir && !path.IsAbs(dir) && !strings.HasPrefix(dir+"/", "../") && !strings.ContainsAny(dir, "\x00\r\n")
}

func (s TaskStep) onJVM() bool { return s.Runner == "maven" || s.Runner == "gradle" }

// BuildTool returns "maven" or "gradle" for a program that launches one, such as ./mvnw or mvn-3.9.9, and else "".
func BuildTool(program string) string { return lifecycle.Tool(program) }

// Command returns the step's words as a line of shell.
func (s TaskStep) Command() string {
	words := make([]string, len(s.Argv))
	for i, word := range s.Argv {
		const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
		if word == "" || strings.Trim(word, plain) != "" || i == 0 && strings.Contains(word, "=") {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		words[i] = word
	}
	return strings.Join(words, " ")
}

// Digest returns the SHA-256 that requirements name the task by. It does not depend on how the file is laid out.
func (t *Task) Digest() string {
	steps := make([]map[string]any, len(t.Steps))
	for i, s := range t.Steps {
		steps[i] = map[string]any{"id": s.ID, "runner": s.Runner, "argv": s.Argv, "cwd": path.Clean(s.Cwd), "java_major": nil}
		if s.JavaMajor != 0 {
			steps[i]["java_major"] = s.JavaMajor
		}
		if s.MavenVersion != "" {
			steps[i]["maven_version"] = s.MavenVersion
		}
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(map[string]any{"schema_version": 1, "repo": t.Repo, "sha": t.SHA, "steps": steps})
	var ascii []byte
	for _, unit := range utf16.Encode([]rune(strings.TrimSuffix(text.String(), "\n"))) {
		if unit <= '~' {
			ascii = append(ascii, byte(unit))
		} else {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	sum := sha256.Sum256(ascii)
	return hex.EncodeToString(sum[:])
}
