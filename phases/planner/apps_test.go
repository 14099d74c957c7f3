package planner

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sag/sag/ledger"
)

// startsOf sums the applications of a repository up, a line each: what they lack, and then their starts.
func startsOf(files map[string]string, saved func(string) string) string {
	fsys, repo := fstest.MapFS{}, ledger.Repository{Name: "shop"}
	for name, content := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(saved(content))}
	}
	var plan ledger.Plan
	if plans, err := Plan(fsys, repo, nil); err == nil {
		plan = plans[0]
	}
	var lines []string
	for _, app := range Apps(fsys, repo, plan, nil) {
		var words []string
		for _, tool := range app.Lacks.Toolchains {
			words = append(words, "+"+tool.Name)
		}
		for _, step := range app.Lacks.Steps {
			words = append(words, "+"+step.Command)
		}
		for _, start := range app.Starts {
			words = append(words, start.Script)
		}
		lines = append(lines, app.Name+": "+strings.Join(words, " | "))
	}
	return strings.Join(lines, "\n")
}

func TestHowAppsStart(t *testing.T) {
	const django, ciStart = "execute_from_command_line(sys.argv)", "on: push\njobs:\n  t:\n    runs-on: ubuntu-latest\n    steps:\n"
	type files = map[string]string
	for want, repo := range map[string]files{
		"app: export PORT=${PORT:-5000}; gunicorn shop.wsgi | python manage.py runserver": {
			"Procfile": "# a comment\nweb: gunicorn shop.wsgi\n", "manage.py": django, "requirements.txt": "", "package.json": `{"scripts":{"dev":"webpack -w"}}`,
		},
		"app: uv run --no-sync python -m uvicorn app.main:api": {"pyproject.toml": "[project]", "uv.lock": "", "app/main.py": "api = FastAPI()"},
		"app: env FLASK_APP=shop python -m flask run":          {"requirements.txt": "", "shop/__init__.py": "def create_app():\n  app = Flask(__name__)"},
		"app: +python | python server.py":                      {"server.py": "httpd.serve_forever()"},
		"app: +python -m pip install -r requirements.txt pytest | python manage.py runserver": {
			"manage.py": django, "requirements.txt": "pytest", "test_a.py": "", ".github/workflows/ci.yml": ciStart + "    - run: pip install tox\n    - run: tox\n",
		},
		"app: pnpm run dev | pnpm run start": {"package.json": `{"scripts":{"start":"next start","dev":"next dev"}}`, "pnpm-lock.yaml": ""},
		"app: export MODE=dev; go run ./cmd/shop -v | go run ./cmd/shop": {
			"go.mod": "module shop", "cmd/shop/main.go": "func main() {}", "web/web.go": "http.ListenAndServe(a, nil)",
			"README.md": "go run is quick.\n```sh\n$ cd shop\n$ export MODE=dev\n$ go run <package>\n$ go run ./cmd/shop \\\n  -v & # stays\n```\n",
		},
		"app: cargo run":                  {"Cargo.toml": "[package]", "src/main.rs": "fn main() { axum::serve(l, app) }"},
		"app: gradle --no-daemon bootRun": {"build.gradle": "plugins {\n id 'org.springframework.boot' version '3.3.0'\n}"},
		"app: ./mvnw -B spring-boot:run":  {"pom.xml": "<artifactId>spring-boot-maven-plugin</artifactId>", "mvnw": "", ".mvn/wrapper/maven-wrapper.properties": ""},
		"api: uvicorn main:app --port 81\nweb: +node | +npm install | npm run dev": {
			"api/requirements.txt": "", "api/test_a.py": "", "web/package.json": `{"scripts":{"dev":"vite"}}`,
			"README.rst": "Start it::\n\n    cd api && uvicorn main:app --port 81\n\nThen ``npm start``, and see localhost:81\n",
		},
		"app: bun run dev":                       {"package.json": `{"scripts":{"dev":"vite"}}`, "bun.lock": ""},
		"app: php -S 127.0.0.1:8000 -t ./public": {"composer.json": "{}", "public/index.php": "<?php"},
		"app: node web.js":                       {"package.json": "{}", ".devcontainer.json": `{"postAttachCommand": "nohup node web.js >log 2>&1 &" /* detached */, "postStartCommand": "ls"}`},
		// A tool and a library are no applications.
		"": {"go.mod": "module shop", "main.go": "func main() {}", "main_test.go": "net.Listen(", "README.md": "```\ngo run . --help\n```"},
	} {
		for _, saved := range []func(string) string{strings.Clone, func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") }} {
			if got := startsOf(repo, saved); got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		}
	}
}

func FuzzApps(f *testing.F) {
	f.Add("```\ncd a && npm start \\\n```\n`go run .` localhost:80/a", "web: a\nrelease: b\nc: d")
	f.Fuzz(func(t *testing.T, readme, procfile string) {
		fsys := fstest.MapFS{"README.md": {Data: []byte(readme)}, "Procfile": {Data: []byte(procfile)}, "a/go.mod": {}}
		for _, app := range Apps(fsys, ledger.Repository{}, ledger.Plan{}, nil) {
			if len(app.Starts) > maxDocumented+1 || len(app.Workers) > maxWorkers || app.Dir != "." && app.Dir != "a" {
				t.Errorf("%+v", app)
			}
		}
	})
}
