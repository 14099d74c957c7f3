package grading

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// An Instance is a bug and its fix: a row of a SWE-bench data set.
type Instance struct {
	ID string `json:"instance_id"`
	// Repo is "owner/name" on GitHub, a URL or a folder.
	Repo       string `json:"repo"`
	BaseCommit string `json:"base_commit"`
	// Patch is the reference fix, and TestPatch has the tests that came with it.
	Patch     string `json:"patch"`
	TestPatch string `json:"test_patch"`
	// EnvironmentSetupCommit, if set, is the commit whose dependencies are installed.
	EnvironmentSetupCommit string `json:"environment_setup_commit,omitempty"`
	// FailToPass names the tests that a fix must make pass, and PassToPass those that it must not break.
	FailToPass Names `json:"FAIL_TO_PASS"`
	PassToPass Names `json:"PASS_TO_PASS"`
	// Flaky names the tests that Validate left out, because two runs of the same sources disagreed.
	Flaky Names `json:"flaky_tests,omitempty"`

	// row is what it was read from, and dir the folder of that file.
	row json.RawMessage
	dir string
}

// Names is a list of tests. In JSON it may also be a string that holds the list, as in SWE-bench's published rows.
type Names []string

// UnmarshalJSON implements json.Unmarshaler.
func (n *Names) UnmarshalJSON(data []byte) error {
	var quoted string
	if json.Unmarshal(data, &quoted) == nil {
		if data = []byte(quoted); quoted == "" {
			return nil
		}
	}
	if json.Unmarshal(data, (*[]string)(n)) != nil {
		return fmt.Errorf("FAIL_TO_PASS and PASS_TO_PASS must be lists of names, and %.60q is none", data)
	}
	return nil
}

// MarshalJSON implements json.Marshaler. The other members of a row that was read stay as they were.
func (in Instance) MarshalJSON() ([]byte, error) {
	type plain Instance
	in.FailToPass, in.PassToPass = append(Names{}, in.FailToPass...), append(Names{}, in.PassToPass...)
	var own bytes.Buffer
	encoder := json.NewEncoder(&own)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(plain(in)); err != nil || in.row == nil {
		return own.Bytes(), err
	}
	all := slices.DeleteFunc(members(in.row), func(m member) bool { return m.key == "flaky_tests" })
	for _, m := range members(own.Bytes()) {
		if i := slices.IndexFunc(all, func(read member) bool { return read.key == m.key }); i >= 0 {
			all[i] = m
		} else {
			all = append(all, m)
		}
	}
	pairs := make([][]byte, len(all))
	for i, m := range all {
		key, _ := json.Marshal(m.key)
		pairs[i] = slices.Concat(key, []byte(":"), m.value)
	}
	return slices.Concat([]byte("{"), bytes.Join(pairs, []byte(",")), []byte("}")), nil
}

// location returns where the repository is. A relative folder is looked for beside the file first.
func (in *Instance) location() string {
	if beside := filepath.Join(in.dir, in.Repo); !filepath.IsAbs(in.Repo) {
		if _, err := os.Stat(beside); err == nil {
			beside, _ = filepath.Abs(beside)
			return beside
		}
	}
	return in.Repo
}

func (in *Instance) check() error {
	switch {
	case in.ID == "":
		return errors.New("the row has no instance_id")
	case in.Repo == "":
		return fmt.Errorf("%.100q has no repo", in.ID)
	case in.BaseCommit == "":
		return fmt.Errorf("%.100q has no base_commit", in.ID)
	}
	return nil
}

// ReadInstances reads a file of JSON or JSONL. An error names the line.
func ReadInstances(path string) (instances []Instance, err error) {
	lines := map[string]int{}
	err = readRows(path, func(row json.RawMessage, line int) error {
		in := Instance{row: row, dir: filepath.Dir(path)}
		if err := json.Unmarshal(row, &in); err != nil {
			return err
		}
		for _, field := range []*string{&in.ID, &in.Repo, &in.BaseCommit, &in.EnvironmentSetupCommit} {
			*field = strings.TrimSpace(*field)
		}
		if first, taken := lines[in.ID]; taken {
			return fmt.Errorf("line %d has the instance_id %.100q too", first, in.ID)
		}
		instances, lines[in.ID] = append(instances, in), line
		return in.check()
	})
	if err != nil {
		return nil, err
	}
	return instances, nil
}

// A Prediction is a candidate's patch for an instance.
type Prediction struct {
	InstanceID string `json:"instance_id"`
	Model      string `json:"model_name_or_path"`
	Patch      string `json:"model_patch"`
}

// ReadPredictions reads a file of JSON or JSONL. An error names the line. A patch of null is an empty one.
func ReadPredictions(path string) (predictions []Prediction, err error) {
	err = readRows(path, func(row json.RawMessage, _ int) error {
		var p Prediction
		if err := json.Unmarshal(row, &p); err != nil {
			return err
		}
		if p.InstanceID, p.Model = strings.TrimSpace(p.InstanceID), strings.TrimSpace(p.Model); p.InstanceID == "" {
			return errors.New("the row has no instance_id")
		}
		if p.Patch == "" && !slices.ContainsFunc(members(row), func(m member) bool { return m.key == "model_patch" }) {
			return fmt.Errorf("%.100q has no model_patch", p.InstanceID)
		}
		predictions = append(predictions, p)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return predictions, nil
}

// Gold returns the reference fixes as predictions.
func Gold(instances []Instance) []Prediction {
	predictions := make([]Prediction, len(instances))
	for i, in := range instances {
		predictions[i] = Prediction{InstanceID: in.ID, Model: "gold", Patch: in.Patch}
	}
	return predictions
}
