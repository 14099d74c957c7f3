package envsetup

import (
	"strings"
	"testing"

	"github.com/sag/sag/phases/recipe"
)

// api has no page at /, and needs a variable of the workflow's and a file that the Procfile's release writes.
const api = `import http.server, os
assert os.environ["DEPTH"] == "7" and os.path.exists("/tmp/released")
class API(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == "/health" else 404)
        self.end_headers()
http.server.HTTPServer(("", int(os.environ["PORT"])), API).serve_forever()
`

func TestTheFileStartsTheAppAndCoversEveryLanguage(t *testing.T) {
	b := newBench(t, map[string]string{
		".github/workflows/ci.yml": "env: {DEPTH: 7}\n" + workflow, "api.py": api, "Procfile": "release: touch /tmp/released\nweb: python api.py\n",
		"assets/package.json": `{"scripts": {"build": "node -e 0"}}`,
	})
	r := b.run(Job{}, Opened)
	contains(t, "the file", b.git("show", r.Branch+":"+recipe.EnvironmentFile), "cd assets\n    npm install", "npm run build",
		"start: |-\n  export DEPTH=7\n  touch /tmp/released", "port: 5000", "ready: curl -fsS -o /dev/null http://localhost:5000/health")
	contains(t, "the body", b.Pulls[0].Body, "| `terminal app` |", "| `goal-smoke` |")
	contains(t, ".tool-versions", b.git("show", r.Branch+":.tool-versions"), "python 3.12.", "nodejs ")
}

func TestAnAppThatGetsInTheTestsWayIsLeftOut(t *testing.T) {
	b := newBench(t, map[string]string{
		"Procfile": "web: python -m http.server $PORT\n", "test_buoy.py": unitTest(`__import__("socket").create_server(("", 5000))`),
	})
	r := b.run(Job{}, Opened)
	if file := b.git("show", r.Branch+":"+recipe.EnvironmentFile); strings.Contains(file, "terminals") || r.Validations != 2 {
		t.Errorf("after %d validations the file is\n%s", r.Validations, file)
	}
	contains(t, "the notes", strings.Join(r.Validation.Notes, "\n"), "only what the tests need", "Address already in use")
}

func TestTheAppIsAskedBeforeTestsDropItsData(t *testing.T) {
	b := newBench(t, map[string]string{
		"Procfile": "release: mkdir /tmp/data\nweb: python -m http.server -d /tmp/data $PORT\n", "test_buoy.py": unitTest(`not __import__("shutil").rmtree("/tmp/data", True)`),
	})
	r := b.run(Job{}, Opened)
	contains(t, "the file", b.git("show", r.Branch+":"+recipe.EnvironmentFile), "ready: curl -fsS -o /dev/null http://localhost:5000/")
}

func TestAnExampleIsCopiedBesideTheVariablesOfCIOnlyIfTheAppNeedsIt(t *testing.T) {
	ci := "env: {DB_HOST: localhost}\n" + strings.Replace(workflow, "    steps:", "    services: {redis: {image: redis, ports: ['6379:6379']}}\n    steps:", 1)
	for name, start := range map[string]string{"needless": "", "needed": "test -e .env && "} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, map[string]string{
				".github/workflows/ci.yml": ci, ".env.example": "DB_HOST=db\nDB_PORT=5455\n", "Procfile": "web: " + start + "python -m http.server $PORT\n",
			})
			file := b.git("show", b.run(Job{}, Opened).Branch+":"+recipe.EnvironmentFile)
			if !strings.Contains(file, "terminals") || strings.Contains(file, "cp -- .env.example") != (start != "") {
				t.Errorf("the file is\n%s", file)
			}
		})
	}
}

func TestOnlyTheNamedPartIsSetUp(t *testing.T) {
	job := func(name string) string {
		return "  " + name + ":\n    runs-on: ubuntu-latest\n    steps:\n      - uses: actions/setup-python@v5\n        with: {python-version: \"3.12\"}\n" +
			"      - run: python -m unittest discover -s " + name + "\n"
	}
	b := newBench(t, map[string]string{
		".github/workflows/ci.yml": "on: push\njobs:\n" + job("deck") + job("hull"),
		"deck/test_deck.py":        unitTest("False"), "deck/package.json": `{"scripts": {"start": "node -e 0"}}`, "hull/test_hull.py": unitTest("True"),
	})
	b.Parts = []string{"mast"}
	if _, err := Run(t.Context(), b.Config, Job{Repo: slug}); err == nil || !strings.Contains(err.Error(), "the parts are deck, hull") {
		t.Errorf("an unknown part: %v", err)
	}
	b.Parts = []string{"deck"}
	lines := strings.Split(b.run(Job{}, Failed).Summary, "\n")
	contains(t, "the cause", lines[1], "test_floats")
	contains(t, "the last line", lines[len(lines)-1], "Next: ", "`sag inspect "+b.Setup.LogDir)
	b.Parts = []string{"hull"}
	r := b.run(Job{}, Opened)
	if file := b.git("show", r.Branch+":"+recipe.EnvironmentFile); strings.Contains(file, "deck") || !strings.Contains(file, "-s hull") {
		t.Errorf("the file is\n%s", file)
	}
	contains(t, "the notes", strings.Join(r.Validation.Notes, "\n"), "only the part hull")
}
