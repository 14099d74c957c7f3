package campaign

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ci/aggregate"
	"github.com/sag/sag/internal/version"
	"github.com/sag/sag/ledger"
)

// inputs is the file inputs.json, which keeps a folder from mixing runs that cannot be compared.
type inputs struct {
	ID     string `json:"id"`
	Limits Limits `json:"limits"`
	// Digests maps what the runs depend on to its version or digest.
	Digests map[string]string `json:"digests"`
}

func (c *campaign) inputs(limits Limits, files map[string]string) *inputs {
	digests := map[string]string{
		"the version of SAG": version.String(), "the sandbox": c.Setup.Driver.Name(), "the limits": digest(limits),
	}
	for _, p := range c.manifest.Projects {
		digests["the project "+p.Name] = digest(withoutCredentials(p.Location), p.Ref, files[p.Task], files[p.Target], files[p.Requirements])
	}
	for _, arm := range c.arms {
		parts := []any{arm}
		for _, name := range arm.Agent.Files {
			parts = append(parts, files[name])
		}
		digests["the arm "+arm.Name] = digest(parts...)
	}
	return &inputs{ID: "sag-" + strings.ToLower(rand.Text()[:8]) + "-", Limits: limits, Digests: digests}
}

// admit notes the inputs in a folder, and returns the campaign's ID. Projects, arms and repeats may
// be added to those of an earlier start, and none may change.
func (in *inputs) admit(dir string) (id string, err error) {
	path := filepath.Join(dir, "inputs.json")
	data, err := os.ReadFile(path)
	if err == nil {
		var earlier inputs
		if err := json.Unmarshal(data, &earlier); err != nil || earlier.ID == "" {
			return "", fmt.Errorf("%s is not a campaign's: use another folder", path)
		}
		for _, what := range slices.Sorted(maps.Keys(earlier.Digests)) {
			if now, ok := in.Digests[what]; ok && now != earlier.Digests[what] {
				return "", fmt.Errorf("the runs in %s were made with other inputs (%s): use another folder", dir, what)
			}
		}
		maps.Copy(in.Digests, earlier.Digests)
		in.ID = earlier.ID
	} else if !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return in.ID, writeJSON(path, in)
}

// evidence is one entry of primary-evidence.json. Its paths are relative to that file.
type evidence struct {
	Project string `json:"project"`
	Arm     string `json:"arm"`
	Repeat  int    `json:"repeat"`
	// Record is empty for a slot that has none, and Seal for one that cannot be scored.
	Record string `json:"record,omitempty"`
	Ledger string `json:"ledger,omitempty"`
	Seal   string `json:"seal,omitempty"`
	// Receipts maps each step that ran to its line in the ledger.
	Receipts map[string]int64 `json:"receipts,omitempty"`
	// Attempts are the records that were cut off before this one. They count nowhere.
	Attempts []string `json:"attempts,omitempty"`
}

func (c *campaign) evidence(s *slot) evidence {
	relative := func(path string) string {
		path, _ = filepath.Rel(c.Out, path)
		return filepath.ToSlash(path)
	}
	e := evidence{Project: s.Name, Arm: c.arms[s.arm].Name, Repeat: s.repeat, Seal: s.score.Seal, Receipts: map[string]int64{}}
	if s.record != "" {
		e.Record, e.Ledger = relative(s.record), relative(filepath.Join(s.record, ledger.FileName))
	}
	for _, step := range s.score.Steps {
		if step.Sequence > 0 {
			e.Receipts[step.ID] = step.Sequence
		}
	}
	for _, record := range records(filepath.Join(c.Out, "attempts", s.dir)) {
		e.Attempts = append(e.Attempts, relative(record))
	}
	return e
}

func (c *campaign) summarise(slots []*slot) (aggregate.Summary, error) {
	scores, runs := make([]ci.Score, len(slots)), make([]evidence, len(slots))
	folders := map[string]string{}
	for i, s := range slots {
		scores[i], runs[i] = s.score, c.evidence(s)
		folders[s.score.RunID] = runs[i].Record
	}
	err := writeJSON(filepath.Join(c.Out, "primary-evidence.json"), map[string]any{
		"schema_version": 1, "manifest_sha256": cmp.Or(c.manifest.Frozen, &Frozen{}).SHA256, "runs": runs,
	})
	summary, refused := aggregate.Scores(scores)
	if refused != nil {
		return summary, errors.Join(err, refused)
	}
	err = errors.Join(err, writeJSON(filepath.Join(c.Out, "summary.json"), summary))
	for name, write := range map[string]func(io.Writer) error{
		"summary.md": summary.WriteMarkdown, "summary.csv": summary.WriteCSV,
		"summary.html": func(w io.Writer) error { return WriteHTML(w, summary, folders) },
	} {
		var content bytes.Buffer
		err = errors.Join(err, write(&content), writeFile(filepath.Join(c.Out, name), content.Bytes()))
	}
	return summary, err
}

func writeJSON(path string, value any) error {
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return writeFile(path, content.Bytes())
}

// writeFile writes a file whole or not at all.
func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path+".partial", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}
