package git

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/text"
)

// MaxPatch is the size of the largest patch, in bytes.
const MaxPatch = 64 << 20

// A PatchError says why a patch does not apply.
type PatchError struct {
	// Patch is the patch's name. File is the first file that it fails on, if it was read that far.
	Patch, File string
	// Line is where the hunk that fails starts in File, and Hunk its "@@" line. Both are zero if no one hunk is at fault.
	Line int
	Hunk string
	// Reason is in git's words, unless there is a Hunk.
	Reason string
}

func (e *PatchError) Error() string {
	if e.Hunk != "" {
		return fmt.Sprintf("%s does not apply: the hunk %s does not match %s", e.Patch, e.Hunk, e.File)
	}
	return fmt.Sprintf("%s does not apply: %s", e.Patch, e.Reason)
}

// Patch applies a unified diff to the Source as Edit does, whole or not at all, and returns the
// paths that it changed. Those that keep accepts stay as they are; keep may be nil.
func (s *Source) Patch(ctx context.Context, name string, diff []byte, keep func(path string) bool) ([]string, error) {
	if len(diff) > MaxPatch {
		return nil, &PatchError{Patch: name, Reason: "it is larger than " + text.Bytes(MaxPatch)}
	}
	var first *PatchError
	for _, reading := range readings(diff) {
		files, err := s.apply(ctx, reading)
		if refusal, ok := errors.AsType[*PatchError](err); ok {
			if refusal.Patch = name; first == nil || first.Hunk == "" && refusal.Hunk != "" {
				first = refusal
			}
			continue
		} else if err != nil {
			return nil, err
		}
		maps.DeleteFunc(files, func(name string, _ *File) bool { return keep != nil && keep(name) })
		if err := s.Edit(files); err != nil {
			return nil, &PatchError{Patch: name, Reason: err.Error()}
		}
		return slices.Sorted(maps.Keys(files)), nil
	}
	if first == nil {
		return nil, nil
	}
	return nil, first
}

// A reading is one way to take a patch: its text, and how many folders stand before each path.
type reading struct {
	diff  string
	strip int
}

// readings returns the ways to take a patch as editors and shells save it, the likeliest first. A blank one has none.
func readings(diff []byte) (all []reading) {
	if rest, ok := bytes.CutPrefix(diff, []byte("\xff\xfe")); ok { // as PowerShell redirects
		units := make([]uint16, len(rest)/2)
		_, _ = binary.Decode(rest, binary.LittleEndian, units)
		diff = []byte(string(utf16.Decode(units)))
	}
	plain := strings.TrimPrefix(string(diff), "\ufeff")
	if strings.TrimSpace(plain) == "" {
		return nil
	}
	texts := []string{plain}
	// Where every line ends in CRLF, git's own lines included, those are not the files' line ends.
	if n := strings.Count(plain, "\r\n"); n > 0 && n == strings.Count(plain, "\n") {
		texts = []string{strings.ReplaceAll(plain, "\r\n", "\n"), plain}
	}
	for _, text := range texts {
		text = strings.TrimSuffix(text, "\n") + "\n"
		if prefixed().MatchString(text) {
			all = append(all, reading{text, 1})
		} else {
			all = append(all, reading{text, 0}, reading{text, 1})
		}
	}
	return all
}

var (
	prefixed   = lazy.Compile(`(?m)^(?:diff --git "?a/.* "?b/|--- "?a/|\+\+\+ "?b/)`)
	failedHunk = lazy.Compile(`patch failed: (.+?):(\d+) `)
	failedFile = lazy.Compile(`^(.+?): (?:No such file|already exists|patch does not apply|wrong type)`)
)

// apply returns what a patch makes of the files that it touches. git works on a copy of only those.
func (s *Source) apply(ctx context.Context, r reading) (map[string]*File, error) {
	if s.patcher == nil {
		st, err := s.emptyStore("sha1")
		if err != nil {
			return nil, err
		}
		if err := writeFiles(st.gitDir, map[string]string{"info/attributes": "* -filter -text -ident -working-tree-encoding\n"}); err != nil {
			return nil, err
		}
		s.patcher = st
	}
	folder, err := os.MkdirTemp(s.scratch.dir, "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	git := s.patcher.with("GIT_WORK_TREE="+folder).configured("core.autocrlf=false", "apply.ignoreWhitespace=no")
	git.dir = folder
	run := func(args ...string) (string, error) {
		out, err := git.feed(ctx, r.diff, append([]string{"apply", "--whitespace=nowarn", "-p" + strconv.Itoa(r.strip)}, args...)...)
		if err != nil && ctx.Err() == nil {
			return "", refusal(r.diff, err.Error())
		}
		return out, err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	before := map[string]*File{}
	// git names only the new side of a rename, so it is asked in both directions.
	for _, direction := range [][]string{nil, {"--reverse"}} {
		out, err := run(append(direction, "--numstat", "-z")...)
		if err != nil {
			return nil, err
		}
		for _, record := range records(out) {
			name := record[strings.Index(record, "\t")+1:]
			name = name[strings.Index(name, "\t")+1:]
			if err := checkName(name); err != nil {
				return nil, &PatchError{File: name, Reason: err.Error()}
			}
			if _, known := before[name]; !known {
				if before[name], err = s.copyTo(root, name); err != nil {
					return nil, err
				}
			}
		}
	}
	if _, err := run(); err != nil {
		return nil, err
	}
	after := map[string]*File{}
	for name, old := range before {
		now, err := readFrom(root, name)
		if err != nil {
			return nil, err
		}
		if (now == nil) != (old == nil) || now != nil && (now.Mode != old.Mode || !bytes.Equal(now.Data, old.Data)) {
			after[name] = now
		}
	}
	return after, nil
}

// refusal turns git's words into a PatchError.
func refusal(diff, said string) *PatchError {
	e := &PatchError{Reason: said}
	if strings.HasPrefix(said, "No valid patches") || strings.HasPrefix(said, "unrecognized input") {
		e.Reason = "it holds no unified diff"
	} else if found := failedHunk().FindStringSubmatch(said); found != nil {
		e.File = found[1]
		e.Line, _ = strconv.Atoi(found[2])
		rest := diff[max(strings.Index(diff, e.File), 0):]
		e.Hunk = "at line " + found[2]
		for line := range strings.Lines(rest) {
			if strings.HasPrefix(line, "@@ -"+found[2]+",") || strings.HasPrefix(line, "@@ -"+found[2]+" ") {
				header, _, _ := strings.Cut(line[3:], " @@")
				e.Hunk = "@@ " + strings.TrimSpace(header) + " @@"
				break
			}
		}
	} else if found := failedFile().FindStringSubmatch(said); found != nil {
		e.File = found[1]
	}
	return e
}

func (s *Source) copyTo(root *os.Root, name string) (*File, error) {
	content, err := s.ReadFile(name)
	if content == nil || err != nil {
		return nil, err
	}
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return nil, err
	}
	if content.Mode&fs.ModeSymlink != 0 {
		return content, root.Symlink(string(content.Data), name)
	}
	return content, root.WriteFile(name, content.Data, content.Mode)
}

// readFrom returns the file or link of that name, or nil.
func readFrom(root *os.Root, name string) (*File, error) {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, missing := root.Lstat(dir); missing != nil || !info.IsDir() {
			return nil, nil //nolint:nilerr // the patch has deleted it
		}
	}
	info, err := root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir():
		return nil, nil
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := root.Readlink(name)
		return &File{fileMode(modeLink), []byte(filepath.ToSlash(target))}, err
	}
	content := &File{Mode: fileMode("")}
	if info.Mode()&0o100 != 0 {
		content.Mode = fileMode(modeExecutable)
	}
	content.Data, err = root.ReadFile(name)
	return content, err
}
