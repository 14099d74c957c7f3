//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/resultcard"
)

// TestCases sets up each small repository in testdata/cases, and holds the card to the case's header:
// success and ran (yes or no), exact counts, lower-bound, says and omits (text on the card) and never (the start of a line that no command printed).
func TestCases(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join("testdata", "cases", "*", "*.txtar"))
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".txtar")
		t.Run(filepath.Base(filepath.Dir(file))+"/"+name, func(t *testing.T) {
			t.Parallel()
			env, dir := environment(t, "bubblewrap", t.TempDir()), filepath.Join(t.TempDir(), name)
			want := unpackCase(t, file, dir)
			p := launch(t, append(env, "SAG_MAX_WALL_CLOCK_SECONDS=400"), "project", dir, "--rm")
			_ = p.Wait()
			var card resultcard.Card
			if err := json.Unmarshal(p.stdout.Bytes(), &card); err != nil {
				t.Fatalf("%v\n%s", err, &p.stderr)
			}
			printed, _ := exec.Command("sag", "result", card.Record).Output()
			got := factsOf(card)
			for _, fact := range want {
				key, value := fact[0], fact[1]
				right := got[key] == value
				switch key {
				case "why", "git", "date":
					right = true
				case "says", "omits":
					right = strings.Contains(strings.Join(strings.Fields(string(printed)), " "), value) == (key == "says")
				case "never":
					right = !regexp.MustCompile("(?m)^" + value).Match(outputsOf(t, card.Record))
				}
				if !right {
					t.Errorf("%s: want %s, got %s\n%s%s", key, value, got[key], &p.stderr, printed)
				}
			}
		})
	}
}

// unpackCase makes a case's repository in dir, and returns the keys and values of its header.
func unpackCase(t *testing.T, file, dir string) (facts [][2]string) {
	archive, err := txtar.ParseFile(file)
	if err != nil {
		t.Fatal(err)
	}
	header := map[string]string{}
	for line := range strings.Lines(string(archive.Comment)) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), ": "); ok {
			header[key], facts = value, append(facts, [2]string{key, value})
		}
	}
	for _, f := range archive.Files {
		if write(t, dir, f.Name, string(f.Data)); bytes.HasPrefix(f.Data, []byte("#!")) {
			_ = os.Chmod(filepath.Join(dir, f.Name), 0o755)
		}
	}
	if header["git"] != "no" {
		commit := exec.Command("sh", "-c", "git init -qb main && git add -f . && git -c user.name=t -c user.email=t@example.com commit -qm case")
		if commit.Dir = dir; header["date"] != "" {
			commit.Env = append(os.Environ(), "GIT_COMMITTER_DATE="+header["date"]+"T12:00:00Z")
		}
		if out, err := commit.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	return facts
}

func factsOf(card resultcard.Card) map[string]string {
	var n ledger.Counts
	if card.Tests != nil {
		n = *card.Tests
	}
	facts := map[string]string{}
	for key, count := range map[string]int{"passed": n.Passed, "failed": n.Failed, "errors": n.Errors, "skipped": n.Skipped, "flaky": n.Flaky, "red": n.Red()} {
		facts[key] = fmt.Sprint(count)
	}
	for key, holds := range map[string]bool{"success": card.Verdict == ci.Success, "ran": n.Passed > 0, "lower-bound": card.TestsLowerBound} {
		facts[key] = map[bool]string{true: "yes", false: "no"}[holds]
	}
	return facts
}

func outputsOf(t *testing.T, record string) (all []byte) {
	e, err := ci.Load(record)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range e.Receipts() {
		output, err := e.Blobs.Read(r.Output)
		if err != nil {
			t.Fatal(err)
		}
		all = append(append(all, output...), '\n')
	}
	return all
}
