package git

import (
	"archive/tar"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/ledger"
)

func sourceOf(t testing.TB, files map[string]string) *Source {
	s, err := Empty(ledger.Repository{}, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	edits := map[string]*File{}
	for name, content := range files {
		edits[name] = &File{0o644, []byte(content)}
	}
	if err := s.Edit(edits); err != nil {
		t.Fatal(err)
	}
	return s
}

// archived describes each file of a Source's archive, which must agree with its FS.
func archived(t testing.TB, s *Source) map[string]string {
	var packed bytes.Buffer
	if err := s.WriteTar(t.Context(), &packed); err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for r := tar.NewReader(&packed); ; {
		h, err := r.Next()
		if err != nil {
			return files
		}
		if data, _ := io.ReadAll(r); h.Typeflag != tar.TypeDir && !strings.HasPrefix(h.Name, ".git/") {
			if read, _ := fs.ReadFile(s.FS(), h.Name); files[h.Name] != "" || h.Linkname == "" && !bytes.Equal(read, data) {
				t.Errorf("%s is twice in the archive, or is not as in the FS", h.Name)
			}
			files[h.Name] = fmt.Sprintf("%o %s%s", h.Mode&0o100, data, h.Linkname)
		}
	}
}

const oneLine = "--- a/src/a.txt\n+++ b/src/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"

func TestAPatchAppliesHoweverItWasSaved(t *testing.T) {
	crlf := strings.ReplaceAll(oneLine, "\n", "\r\n")
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+crlf)))
	for name, diff := range map[string]string{
		"plain": oneLine, "BOM": "\ufeff" + oneLine, "CRLF": crlf, "UTF-16": string(wide), "no last line end": strings.TrimSuffix(oneLine, "\n"),
		"no prefix":   strings.NewReplacer(" a/", " ", " b/", " ").Replace(oneLine),
		"two folders": strings.NewReplacer(" a/", " old/", " b/", " new/").Replace(oneLine),
		"in a mail":   "Subject: [PATCH] Count\n\n---\n src/a.txt | 2 +-\n\ndiff --git a/src/a.txt b/src/a.txt\n" + oneLine + "-- \n2.39\n",
	} {
		s := sourceOf(t, map[string]string{"src/a.txt": "one\ntwo\n"})
		if paths, err := s.Patch(t.Context(), name, []byte(diff), nil); err != nil || len(paths) != 1 || archived(t, s)["src/a.txt"] != "0 one\n2\n" {
			t.Errorf("%s: %v, %q, %v", name, paths, archived(t, s), err)
		}
	}
}

func TestAPatchThatDoesNotApplyChangesNothing(t *testing.T) {
	add := func(name string) string {
		return fmt.Sprintf("diff --git a/%s b/%[1]s\nnew file mode 100644\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+x\n", name)
	}
	for diff, want := range map[string]string{
		add("fine") + strings.Replace(oneLine, "-two", "-three", 1): "the hunk @@ -1,2 +1,2 @@ does not match src/a.txt",
		strings.ReplaceAll(oneLine, "a.txt", "b.txt"):               "src/b.txt: No such file",
		add("src/a.txt"):         "already exists",
		add("src/a.txt/b"):       "src/a.txt is no folder",
		add("src"):               "it is a folder",
		add("../outside"):        "forbidden path",
		add(".git/config"):       "forbidden path",
		oneLine[:len(oneLine)-9]: "corrupt patch",
		"I have fixed it.":       "holds no unified diff",
	} {
		s := sourceOf(t, map[string]string{"src/a.txt": "one\ntwo\n"})
		_, err := s.Patch(t.Context(), "p", []byte(diff), nil)
		if _, ok := errors.AsType[*PatchError](err); !ok || !strings.Contains(err.Error(), want) || len(archived(t, s)) != 1 {
			t.Errorf("%q: want %q, got %v and %q", diff, want, err, archived(t, s))
		}
	}
}

func TestAPatchLeavesWhatIsKept(t *testing.T) {
	s := sourceOf(t, map[string]string{"src/a.txt": "one\ntwo\n", "test": "x\n"})
	diff := oneLine + "--- a/test\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n"
	if paths, err := s.Patch(t.Context(), "p", []byte(diff), func(name string) bool { return name == "test" }); err != nil || len(paths) != 1 || len(archived(t, s)) != 2 {
		t.Errorf("%v, %q, %v", paths, archived(t, s), err)
	}
}

// The diff between two random commits turns the first into the second.
func TestAPatchGivesTheCommitThatItWasMadeFrom(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	git := func(args ...string) []byte {
		out, err := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...).Output()
		if err != nil {
			t.Fatal(args, err)
		}
		return out
	}
	fetch := func(ref string) *Source {
		s, err := Fetch(t.Context(), Request{Location: dir, Ref: ref})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { s.Close() })
		return s
	}
	git("init", "-q")
	contents := []string{"", "a\nb\nc\nd\ne\n", "a\nb\nc\nd\nE\n", "a\r\nb\r\n", "no end", "\x00\xff binary"}
	for round := range 12 {
		git("rm", "-rq", "--ignore-unmatch", ".")
		names := map[string]bool{"kept": true}
		for range 4 {
			names[[]string{"a", "a/b", "with space", "tab\there", "ü/ö", "d/e/f"}[random.IntN(6)]] = true
		}
		for _, name := range slices.Sorted(maps.Keys(names)) {
			if file := filepath.Join(dir, name); os.MkdirAll(filepath.Dir(file), 0o755) != nil {
				continue
			} else if random.IntN(6) == 0 {
				_ = os.Symlink("kept", file)
			} else {
				_ = os.WriteFile(file, []byte(contents[random.IntN(len(contents))]), []fs.FileMode{0o644, 0o755}[random.IntN(2)])
			}
		}
		git("add", "-A")
		if git("commit", "-qm", "m", "--allow-empty"); round == 0 {
			continue
		}
		s, diff := fetch("HEAD~"), git("diff", "--binary", "-M", "HEAD~", "HEAD")
		if _, err := s.Patch(t.Context(), "p", diff, nil); err != nil {
			t.Fatalf("%v\n%s", err, diff)
		}
		if unlike := cmp.Diff(archived(t, fetch("HEAD")), archived(t, s)); unlike != "" {
			t.Fatalf("%s\n%s", unlike, diff)
		}
	}
}

func FuzzPatchReadings(f *testing.F) {
	f.Add([]byte(oneLine), "patch failed: src/a.txt:1 ")
	f.Add([]byte("\xff\xfe-"), "x: No such file")
	f.Fuzz(func(t *testing.T, diff []byte, said string) {
		for _, r := range readings(diff) {
			if !strings.HasSuffix(r.diff, "\n") || refusal(r.diff, said).Error() == "" {
				t.Errorf("%q", r.diff)
			}
		}
	})
}
