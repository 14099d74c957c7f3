package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/workbench"
)

func (c control) Repeat(ctx context.Context, how workbench.Repeat, dir string, started func(string)) error {
	start := readHead(dir)
	if start.dir == "" {
		return fmt.Errorf("the record %s cannot be read", dir)
	}
	config, err := c.configure(start.Repository.Location)
	if err != nil {
		return err
	}
	var session *Session
	switch how {
	case workbench.Resume:
		_, err = config.resume(ctx, dir, started)
		return err
	case workbench.TestAgain:
		session, err = config.openTest(ctx, start.testRequest())
	case workbench.RunAgain:
		session, err = config.openAgain(ctx, start)
	default:
		err = fmt.Errorf("%q is no way to repeat a run", how)
	}
	if err != nil {
		return err
	}
	return drive(ctx, session, started)
}

// testRequest asks for the tests of a set-up, or for those that a run of Test asked for.
func (h head) testRequest() TestRequest {
	if h.Fork == nil {
		return TestRequest{Workspace: h.dir}
	}
	request := TestRequest{Workspace: h.Parent, Select: h.Fork.Select, Offline: h.Fork.Offline}
	if repo := h.Repository; filepath.IsAbs(repo.Location) || repo.Ref != "" {
		request.From, request.Ref = repo.Location, repo.Ref
	}
	return request
}

// openAgain opens a new set-up with the location, ref, coverage and input files of an earlier one.
func (c Config) openAgain(ctx context.Context, earlier head) (*Session, error) {
	folder, err := os.MkdirTemp("", "sag-inputs-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	restore := func(blob ledger.Blob, name string) string {
		if blob.IsZero() {
			return ""
		}
		path := filepath.Join(folder, name)
		err = errors.Join(err, copyBlob(ledger.Blobs(earlier.dir), blob, path))
		return path
	}
	request := Request{Location: earlier.Repository.Location, Ref: earlier.Repository.Ref, Coverage: earlier.Coverage}
	inputs := &request.Acceptance
	inputs.Task, inputs.Target = restore(earlier.Task, "task.json"), restore(earlier.Target, "target.json")
	inputs.Requirements = restore(earlier.Requirements, "requirements.json")
	if err != nil {
		return nil, err
	}
	// If the requirements are a draft, the earlier run was allowed to take them.
	if inputs.AllowReviewRequired = inputs.Requirements != ""; inputs.Task != "" {
		request.Ref = earlier.Repository.Commit
	}
	return Open(ctx, c, request)
}

func copyBlob(blobs ledger.Blobs, blob ledger.Blob, path string) error {
	file, err := blobs.Open(blob)
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}
