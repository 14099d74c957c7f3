// Package readertest holds the readers of CI systems to the same tests.
package readertest

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/ledger"
)

var update = flag.Bool("update", false, "rewrite the file named want in each archive of testdata")

// Read reads files as the repository acme/tide.
func Read(reader pipeline.Reader, files fstest.MapFS) ([]pipeline.Job, []string) {
	return pipeline.Read(reader, pipeline.Checkout{FS: files, Repository: ledger.Repository{Name: "tide", Slug: "acme/tide"}, Workspace: "/workspace/tide"})
}

// File returns a repository that has only a system's main file.
func File(reader pipeline.Reader, text string) fstest.MapFS {
	return fstest.MapFS{reader.System().Paths[0]: {Data: []byte(text)}}
}

// Archives reads each archive in testdata, also with a byte order mark and CRLF line ends. Its last
// file, want, describes the jobs, without the variables that start with one of the prefixes.
func Archives(t *testing.T, reader pipeline.Reader, prefixes ...string) {
	for name, archive := range archives(t) {
		t.Run(filepath.Base(name), func(t *testing.T) {
			want, clean, saved := &archive.Files[len(archive.Files)-1], fstest.MapFS{}, fstest.MapFS{}
			for _, f := range archive.Files[:len(archive.Files)-1] {
				clean[f.Name] = &fstest.MapFile{Data: f.Data}
				saved[f.Name] = &fstest.MapFile{Data: append([]byte("\ufeff"), bytes.ReplaceAll(f.Data, []byte("\n"), []byte("\r\n"))...)}
			}
			if *update {
				want.Data = []byte(describe(reader, clean, prefixes))
				if err := os.WriteFile(name, txtar.Format(archive), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			for _, files := range []fstest.MapFS{clean, saved} {
				if diff := cmp.Diff(string(want.Data), describe(reader, files, prefixes)); diff != "" {
					t.Error(diff)
				}
			}
		})
	}
}

func archives(t testing.TB) map[string]*txtar.Archive {
	names, _ := filepath.Glob("testdata/*.txtar")
	if len(names) == 0 {
		t.Fatal("testdata has no archives")
	}
	all := map[string]*txtar.Archive{}
	for _, name := range names {
		var err error
		if all[name], err = txtar.ParseFile(name); err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func describe(reader pipeline.Reader, files fstest.MapFS, prefixes []string) string {
	var out strings.Builder
	// line prints a heading, and each further value that is not empty after its label.
	line := func(heading string, pairs ...any) {
		out.WriteString(heading)
		for pair := range slices.Chunk(pairs, 2) {
			if text := fmt.Sprint(pair[1]); !slices.Contains([]string{"", ".", "[]", "map[]", "false", "0"}, text) {
				fmt.Fprintf(&out, " %s=%s", pair[0], strings.TrimPrefix(text, "map"))
			}
		}
		out.WriteString("\n")
	}
	jobs, notes := Read(reader, files)
	for _, job := range jobs {
		if job.Sample != nil {
			line(job.Sample.Name, "skipped", job.Skipped)
		}
		for _, c := range job.Cells {
			maps.DeleteFunc(c.Env, func(name, _ string) bool {
				return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
			})
			line(c.Name, "image", c.Container, "wants", c.Wants, "env", c.Env, "optional", c.Optional, "inherits", job.Inherits, "remote", c.Remote, "departs", c.Departures)
			for _, s := range c.Services {
				line("  service "+s.Name, "image", s.Image, "port", s.Port, "local", s.LocalPort, "env", s.Env)
			}
			for _, s := range c.Steps {
				line("  "+s.Source+": "+strings.ReplaceAll(s.Run, "\n", "\n    "), "uses", s.Uses, "wants", s.Wants, "in", s.Cwd, "env", s.Env, "skipped", s.Skipped, "assumed", s.Assumed, "secret", s.Secret)
			}
		}
	}
	for _, note := range notes {
		line("note: " + note)
	}
	return out.String()
}

// Refuses checks that each main file gives a note with the words that are its key. It adds the files that no system reads.
func Refuses(t *testing.T, reader pipeline.Reader, files map[string]string) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	maps.Copy(files, map[string]string{
		"it is empty": "# nothing", "not a YAML mapping": "[a]", "not valid YAML": "a: [", "more than one YAML document": "a: 1\n---\nb: 2",
		"larger than 512 KiB": strings.Repeat("#", cifile.MaxFile+1), "once its aliases are expanded": bomb,
	})
	for want, text := range files {
		if _, notes := Read(reader, File(reader, text)); !strings.Contains(strings.Join(notes, "\n"), want) {
			t.Errorf("want a note with %q, got %.300q", want, notes)
		}
	}
}

var scalarValue = regexp.MustCompile(`(?m)(?:: |- |\[)([\w./$-]+)(?:$|[,}\]])`)

// mutate puts values of other kinds in the place of a few of a file's, so that it stays YAML.
func mutate(text string, random *rand.Rand) string {
	values := []string{"null", "[]", "{}", "[null, [a]]", "{a: null}", "''", "-1", "'('", "!reference []", "'${{ }}'", "'$[ eq( ]'", "'if [ a = a ]; then :; fi'"}
	for range 3 {
		if found := scalarValue.FindAllStringSubmatchIndex(text, -1); found != nil {
			at := found[random.IntN(len(found))]
			text = text[:at[2]] + values[random.IntN(len(values))] + text[at[3]:]
		}
	}
	return text
}

// Fuzz starts from the archives and from seeded changes to them, and checks that whatever is read keeps to the limits and comes out the same twice.
func Fuzz(f *testing.F, reader pipeline.Reader) {
	for _, archive := range archives(f) {
		main, other, random := string(archive.Files[0].Data), string(archive.Files[1].Data), rand.New(rand.NewPCG(1, 2))
		f.Add(main, other, archive.Files[1].Name)
		for range 30 {
			f.Add(mutate(main, random), mutate(other, random), archive.Files[1].Name)
		}
	}
	f.Fuzz(func(t *testing.T, main, other, name string) {
		files := File(reader, main)
		if files[name] == nil {
			files[name] = &fstest.MapFile{Data: []byte(other)}
		}
		jobs, _ := Read(reader, files)
		for _, job := range jobs {
			if len(job.Cells) > cifile.MaxCells || slices.ContainsFunc(job.Cells, func(c pipeline.Cell) bool { return len(c.Steps) > cifile.MaxSteps }) {
				t.Errorf("the job %s is past the limits", job.Name)
			}
		}
		if diff := cmp.Diff(describe(reader, files, nil), describe(reader, files, nil)); diff != "" {
			t.Error(diff)
		}
	})
}
