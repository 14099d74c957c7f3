package receipt

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A source is a file that the host copied in.
type source struct {
	baseline string
	size     int64
	// lenient marks a build file that may tell a runner to ignore failures.
	lenient    bool
	executable bool
	// hash is that of the content when its entry was seen, and empty if the file was gone.
	hash string
	seen entry
}

// kindOf says what it means for the source to have a hash.
func (s *source) kindOf(hash string) ledger.ChangeKind {
	switch hash {
	case "":
		return ledger.ChangeDeleted
	case s.baseline:
		return ledger.ChangeRestored
	}
	return ledger.ChangeModified
}

type reading struct {
	hash string
	seen entry
}

type sources struct {
	files map[string]*source
	names []string
	// folders maps each folder that holds sources to whether it is a module of a larger build.
	folders map[string]bool
	lenient bool
	sum     string
	// pending has the results of a survey that is under way.
	pending map[string]reading
}

func newSources(set *tooling.Set, files map[string]*source) *sources {
	s := &sources{files: files, names: slices.Sorted(maps.Keys(files)), folders: map[string]bool{".": false}}
	for name, file := range files {
		file.hash, s.lenient = file.baseline, s.lenient || file.lenient
		for dir := path.Dir(name); ; dir = path.Dir(dir) {
			if _, known := s.folders[dir]; known {
				break
			}
			s.folders[dir] = false
		}
		if set.Files.Modules.Match(name) && !strings.Contains("/"+name, "/src/") {
			s.folders[path.Dir(name)] = true
		}
	}
	return s
}

func (s *sources) isModule(dir string) bool { return s.folders[dir] }

// A hasher hashes the entries of an archive.
type hasher struct{ buffer [64 << 10]byte }

func (h *hasher) hash(header *tar.Header, content io.Reader) (string, error) {
	sum := sha256.New()
	if header.Typeflag == tar.TypeSymlink {
		sum.Write([]byte(header.Linkname))
		return "link:" + hex.EncodeToString(sum.Sum(nil)), nil
	}
	_, err := io.CopyBuffer(sum, content, h.buffer[:])
	return hex.EncodeToString(sum.Sum(nil)), err
}

// lenient reports whether the text of a build file or of options mentions a setting that lets a runner exit 0 on red tests.
func lenient(set *tooling.Set, text string) bool {
	return text != "" && slices.ContainsFunc(set.Runners, func(r tooling.Runner) bool { return r.Build != nil && r.Build.Lenient.Match(text) })
}

func hashArchive(set *tooling.Set, r io.Reader) (*sources, error) { return readArchive(set, r, nil) }

// readArchive hashes an archive's files, and hands it on to u unless that is nil.
func readArchive(set *tooling.Set, r io.Reader, u *unpacker) (*sources, error) {
	var settings tooling.Pattern
	for _, r := range set.Runners {
		if r.Build != nil {
			settings = settings.Or(r.Build.Settings)
		}
	}
	buffered := bufio.NewReaderSize(r, 256<<10)
	files, archive, h := map[string]*source{}, tar.NewReader(buffered), new(hasher)
	if u != nil {
		archive = tar.NewReader(io.TeeReader(buffered, u))
	}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, buffered)
			return newSources(set, files), err
		}
		if err != nil {
			return nil, err
		}
		name := path.Clean("/" + header.Name)[1:]
		if u != nil {
			if err := u.begin(header, files[name] != nil); err != nil {
				return nil, err
			}
		}
		switch {
		case strings.Contains("/"+name+"/", "/.git/"):
		case header.Typeflag == tar.TypeLink:
			if original := files[path.Clean("/" + header.Linkname)[1:]]; original != nil {
				files[name] = new(*original)
			}
		case header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeSymlink:
			var text bytes.Buffer
			content := io.Reader(archive)
			if header.Size < maxNote && settings.Match(path.Base(name)) {
				content = io.TeeReader(archive, &text)
			}
			hash, err := h.hash(header, content)
			if err != nil {
				return nil, err
			}
			files[name] = &source{baseline: hash, size: header.Size, lenient: lenient(set, text.String()), executable: header.Typeflag == tar.TypeReg && header.Mode&0o100 != 0}
		}
		if u != nil {
			if _, err := io.Copy(io.Discard, archive); err != nil {
				return nil, err
			}
			u.end()
		}
	}
}

// manifest lists the baseline as records of "hash size lenient path", each ended by a zero byte.
// The third field ends in "+x" for a file that can be run.
func (s *sources) manifest() io.Reader {
	var b bytes.Buffer
	for _, name := range s.names {
		file := s.files[name]
		flags := strconv.FormatBool(file.lenient)
		if file.executable {
			flags += "+x"
		}
		fmt.Fprintf(&b, "%s %d %s %s\x00", file.baseline, file.size, flags, name)
	}
	return &b
}

func readManifest(set *tooling.Set, blobs ledger.Blobs, checkout *ledger.Checkout) (*sources, error) {
	text, err := blobs.Read(checkout.Manifest)
	if err != nil {
		return nil, fmt.Errorf("reading the list of sources: %w", err)
	}
	files := map[string]*source{}
	for record := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == 0 }) {
		fields := strings.SplitN(record, " ", 4)
		if len(fields) < 4 || path.IsAbs(fields[3]) {
			return nil, fmt.Errorf("the list of sources has the malformed record %.80q", record)
		}
		size, err := strconv.ParseInt(fields[1], 10, 64)
		if err != nil {
			return nil, fmt.Errorf("the list of sources: %w", err)
		}
		flags, executable := strings.CutSuffix(fields[2], "+x")
		files[fields[3]] = &source{baseline: fields[0], size: size, lenient: flags == "true", executable: executable}
	}
	return newSources(set, files), nil
}

// digest sums the sources as they were last seen.
func (s *sources) digest() string {
	if s.sum == "" {
		sum := sha256.New()
		for _, name := range s.names {
			sum.Write([]byte(name + "\x00" + s.files[name].hash + "\x00"))
		}
		s.sum = hex.EncodeToString(sum.Sum(nil))
	}
	return s.sum
}

// maxGrown is the size up to which a source that has plainly changed is still hashed.
const maxGrown = 16 << 20

// request asks for the sources whose entries have changed. No process can set a file's ctime, so
// the others have the content that they had.
func (s *sources) request(root string, now listing, wanted requests) {
	s.pending = map[string]reading{}
	h := new(hasher)
	for name, file := range s.files {
		seen, there := now[root+"/"+name]
		switch {
		case !there || seen.kind == 'd':
			s.pending[name] = reading{}
		case seen != file.seen:
			// One that does not arrive cannot be shown to be the same.
			s.pending[name] = reading{fmt.Sprint("unread:", seen), seen}
			if seen.size <= max(file.size, maxGrown) {
				wanted[root+"/"+name] = func(header *tar.Header, content io.Reader) error {
					hash, err := h.hash(header, content)
					if err == nil && (header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeSymlink) {
						s.pending[name] = reading{hash, seen}
					}
					return err
				}
			}
		}
	}
}

// settle takes over what was read, and returns how the sources have changed.
func (s *sources) settle() (changes []ledger.Change) {
	for name, now := range s.pending {
		file := s.files[name]
		if now.hash != file.hash {
			changes, s.sum = append(changes, ledger.Change{Path: name, Kind: file.kindOf(now.hash)}), ""
		}
		file.hash, file.seen = now.hash, now.seen
	}
	s.pending = nil
	return changes
}
