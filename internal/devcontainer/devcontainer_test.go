package devcontainer

import (
	"encoding/json"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/sag/sag/ledger/tooling"
)

func read(text string) (*Container, error) {
	return Read(tooling.Project{FS: fstest.MapFS{".devcontainer.json": {Data: []byte(text)}}, Dir: ".", Set: tooling.NewSet(nil)})
}

func TestCommentsAndCommasGoAndStringsStay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		command := rapid.StringMatching(`(//|/\*|\*/|,|\}|\]|"|\\| |a){0,12}`).Draw(t, "command")
		quoted, _ := json.Marshal(command)
		c, err := read("{ // a \"quote\n\"postStartCommand\": /* , } */ " + string(quoted) + `, "forwardPorts": [80, "db:1",], }`)
		if err != nil || len(c.Start) != 1 || c.Start[0] != command || len(c.Ports) != 1 {
			t.Fatalf("%+v, %v", c, err)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add(`{"image": "a/devcontainers/go:1-1.22", "features": {"a/postgresql:1": "16"}, "onCreateCommand": {"a": ["b"]}, "dockerComposeFile": ["c"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := read(text); (c == nil) == (err == nil) {
			t.Errorf("%+v, %v", c, err)
		}
	})
}
