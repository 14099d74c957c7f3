package receipt_test

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/receipt"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

// writeLarge writes enough files for several tars, and entries that depend on others.
func writeLarge(w io.Writer) error {
	out, random := tar.NewWriter(w), rand.New(rand.NewPCG(1, 2))
	add := func(header tar.Header, content string) {
		header.Size, header.ModTime = int64(len(content)), time.Unix(1e9, 0)
		_ = out.WriteHeader(&header) // Close reports it.
		_, _ = io.WriteString(out, content)
	}
	add(tar.Header{Name: "closed/", Typeflag: tar.TypeDir, Mode: 0o555}, "")
	for i := range 2500 {
		name := fmt.Sprintf("%s%d/%s%d", []string{"", "closed/", ".git/"}[i/7%3], i/7, strings.Repeat("é", random.IntN(80)), i)
		add(tar.Header{Name: name, Mode: 0o644}, strings.Repeat("x", []int{0, 1, 511, 512, 513, 9000}[random.IntN(6)]))
		add(tar.Header{Name: "again/file", Mode: 0o644}, fmt.Sprint(i))
	}
	add(tar.Header{Name: "hard/link", Typeflag: tar.TypeLink, Linkname: "again/file"}, "")
	add(tar.Header{Name: "soft/link", Typeflag: tar.TypeSymlink, Linkname: "../again/file"}, "")
	return out.Close()
}

func TestALargeArchiveIsUnpackedAsByOneTar(t *testing.T) {
	ws := testenv.Workspace(t, testenv.Bubblewrap(t))
	copyIn := func(root string, write func(io.Writer) error) error {
		_, _, err := receipt.CopyIn(t.Context(), builtin.Set(), ws, ledger.Blobs(t.TempDir()), root, func(_ context.Context, w io.Writer) error { return write(w) })
		return err
	}
	whole, end := io.Pipe()
	go func() { end.CloseWithError(writeLarge(end)) }()
	// One tar that is not root can fill a closed folder only if it closes it last.
	reference := sandbox.Command{Argv: []string{"sh", "-c", "mkdir /tmp/one && tar -x --delay-directory-restore -C /tmp/one"}, Stdin: whole}
	if err := errors.Join(copyIn(root, writeLarge), sandbox.Run(t.Context(), ws, reference)); err != nil {
		t.Fatal(err)
	}
	const compare = `list() { find "$1" -printf '%P %y %m %n %l' \( -type f -printf ' %T@' -o -true \) -printf '\n' | sort; }
diff -r "$0" /tmp/one >&2 && diff <(list "$0") <(list /tmp/one) >&2`
	if err := sandbox.Run(t.Context(), ws, sandbox.Command{Argv: []string{"bash", "-c", compare, root}}); err != nil {
		t.Error(err)
	}

	if err := copyIn("/usr/tide", writeLarge); err == nil || !strings.Contains(err.Error(), "Read-only") {
		t.Errorf("into a folder that cannot be written: %v", err)
	}
	broken := errors.New("the source broke")
	if err := copyIn("/tmp/half", func(w io.Writer) error { _, _ = w.Write(make([]byte, 100)); return broken }); !errors.Is(err, broken) {
		t.Errorf("from a source that fails: %v", err)
	}
}
