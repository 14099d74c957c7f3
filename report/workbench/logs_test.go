package workbench_test

import (
	"bytes"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sag/sag/internal/recordtest"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/workbench"
)

func TestACompressedLog(t *testing.T) {
	var log []byte
	for i := range 200_000 {
		log = fmt.Appendf(log, "this is line %06d\n", i+1)
	}
	logs := t.TempDir()
	r := recordtest.Begin(t, logs, "run", "tide")
	r.Step(0, bytes.NewReader(log), nil, nil)
	stored, _ := filepath.Glob(filepath.Join(r.End(ledger.RunEnded{End: ledger.EndCompleted}), "blobs", "*.gz"))
	if len(stored) != 1 {
		t.Fatalf("the compressed blobs are %v", stored)
	}
	s := serve(t, workbench.Config{LogDir: logs})
	s.want("/runs/run/logs", nil, http.StatusOK, "line 200000", "!line 000001")
	s.want("/runs/run/logs?at=1048570", nil, http.StatusOK, "this is line 052429")
	s.want("/runs/run/logs?q=LINE+052429&from=1000000", nil, http.StatusOK, "1 line found")
	s.want("/runs/run/logs?q=absent&from=3900000", nil, http.StatusOK, "No further matches.")
	s.want("/runs/run/evidence?verify=1", nil, http.StatusOK, "match their hashes")
	response, body := s.do("/runs/run/blobs/"+strings.TrimSuffix(filepath.Base(stored[0]), ".gz"), nil, "Range", "bytes=1048000-2200000")
	if response.StatusCode != http.StatusPartialContent || body != string(log[1048000:2200001]) {
		t.Errorf("a range gives status %d and %d bytes", response.StatusCode, len(body))
	}
}
