package receipt

import (
	"archive/tar"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/sandbox"
)

// An entry is what a listing says about a file. Times are nanoseconds on the sandbox's clock.
type entry struct {
	// kind is find's letter: f, l, d and so on.
	kind                      byte
	mode                      uint16
	inode, size, mtime, ctime int64
}

// A listing maps absolute paths to their entries.
type listing map[string]entry

// requests maps the absolute path of each wanted file to what reads it.
type requests map[string]func(*tar.Header, io.Reader) error

// A scope is the arguments that tell find where to look.
type scope []string

const (
	maxEntries = 3_000_000
	maxNames   = 512 << 20
	// maxNote is the size limit of the small files that are read into memory.
	maxNote = 1 << 20
)

// checkoutScope covers the checkout without installed packages, which hold neither sources nor reports.
func (t *Taker) checkoutScope() scope {
	skipped := slices.Clone(t.set.Files.Skipped)
	for dir := range t.sources.folders {
		skipped = slices.DeleteFunc(skipped, func(name string) bool { return name == path.Base(dir) })
	}
	where := scope{t.root, t.folder, "-mindepth", "1", "-type", "d", "(", "-name", ".git"}
	for _, name := range skipped {
		where = append(where, "-o", "-name", name)
	}
	return append(where, ")", "-prune", "-o", "!", "-type", "d")
}

// writableScope covers everything that a command can write and a later one can read.
func writableScope() scope { return scope{sandbox.Root, sandbox.Home, "/tmp", sandbox.Dependencies} }

// Files may vanish or be closed to find, which says so with status 1. The empty record ends the listing.
const listScript = `find "$@" -printf '%y %m %i %s %T@ %C@ %p\0' 2>/dev/null
[ $? -le 1 ] || exit
printf '\0'`

// After the listing, one byte says whether a process that prelude.sh marked is alive.
const surveyScript = listScript + `
grep -qs '^Max resident set  *4503599627264 ' /proc/[0-9]*/limits && printf + || printf -
exec tar -c -C / --ignore-failed-read --hard-dereference --no-recursion --null --verbatim-files-from --no-unquote -T -`

// survey lists files, lets choose ask for some of them, and reads those, all in one Exec.
func (t *Taker) survey(ctx context.Context, where scope, choose func(listing, requests)) (listing, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	names, namesEnd := io.Pipe()
	output, outputEnd := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := sandbox.Run(ctx, t.ws, sandbox.Command{
			Argv:  append([]string{"/bin/sh", "-c", surveyScript, "sh"}, where...),
			Dir:   "/",
			Env:   map[string]string{"PATH": "/usr/bin:/bin", "LC_ALL": "C"},
			Stdin: names, Stdout: outputEnd,
		})
		if exit, ok := errors.AsType[*sandbox.ExitError](err); ok && exit.Status == 1 {
			err = nil // A file changed while tar read it.
		}
		outputEnd.CloseWithError(err)
		names.Close()
	}()
	defer func() {
		cancel()
		namesEnd.Close()
		output.Close()
		<-done
	}()

	reader := bufio.NewReaderSize(output, 256<<10)
	now, err := readListing(reader)
	var mark byte
	if err == nil {
		mark, err = reader.ReadByte()
	}
	if err != nil {
		return nil, fmt.Errorf("listing the workspace's files: %w", err)
	}
	t.background = mark == '+'
	wanted := requests{}
	if choose != nil {
		choose(now, wanted)
	}
	var list bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		list.WriteString(name[1:] + "\x00")
	}
	go func() {
		_, err := list.WriteTo(namesEnd)
		namesEnd.CloseWithError(err)
	}()
	if err := receive(reader, now, wanted); err != nil {
		return nil, fmt.Errorf("reading the workspace's files: %w", err)
	}
	return now, nil
}

func readListing(r *bufio.Reader) (listing, error) {
	now := listing{}
	for total := 0; ; {
		record, err := r.ReadSlice(0)
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil || len(record) == 1 {
			return now, err
		}
		if total += len(record); len(now) == maxEntries || total > maxNames {
			return nil, fmt.Errorf("there are more than %d files, or %d MiB of names", maxEntries, maxNames>>20)
		}
		var fields [6][]byte
		rest := record[:len(record)-1]
		for i := range fields {
			fields[i], rest, _ = bytes.Cut(rest, []byte(" "))
		}
		if len(fields[0]) != 1 || !bytes.HasPrefix(rest, []byte("/")) {
			return nil, fmt.Errorf("find printed %.80q", record)
		}
		mode, _ := strconv.ParseUint(string(fields[1]), 8, 16)
		now[string(rest)] = entry{fields[0][0], uint16(mode), integer(fields[2]), integer(fields[3]), nanoseconds(fields[4]), nanoseconds(fields[5])}
	}
}

func integer(text []byte) int64 {
	n, _ := strconv.ParseInt(string(text), 10, 64)
	return n
}

// nanoseconds reads find's time, which has ten decimals.
func nanoseconds(text []byte) int64 {
	seconds, fraction, _ := bytes.Cut(text, []byte("."))
	return integer(seconds)*1e9 + integer(fraction)/10
}

// maxGrowth is how much a file may have grown since it was listed, and still be read.
const maxGrowth = 1 << 20

func receive(r io.Reader, now listing, wanted requests) error {
	archive := tar.NewReader(r)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, r)
			return err
		}
		if err != nil {
			return err
		}
		name := "/" + strings.TrimSuffix(header.Name, "/")
		if read := wanted[name]; read != nil && header.Size <= now[name].size+maxGrowth {
			delete(wanted, name)
			if err := read(header, archive); err != nil {
				return err
			}
		}
	}
}
