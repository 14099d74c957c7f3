package python

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

func TestToolsAreOfTheirTime(t *testing.T) {
	for _, c := range [][4]string{
		{"pipenv", "2027-01-01", "3.9", "2025.0"}, {"pipenv", "2027-01-01", "3.12", ""}, {"pipenv", "2019-01-01", "3.7", "2023.9"},
		{"poetry", "2024-06-01", "3.12", "1.8"}, {"poetry", "2025-06-01", "3.8", "1.8"}, {"pdm", "2025-08-01", "3.12", "2.25"}, {"uv", "2024-06-01", "3.8", ""},
	} {
		day, _ := time.Parse(time.DateOnly, c[1])
		if got := toolOfItsTime(c[0], day, c[2]); got.Version != c[3] {
			t.Errorf("%v: got %s", c, got)
		}
	}
	for version, want := range map[string]string{"2.9.3": "2023-12-14", "2.25.9": "2025-10-11", "2.29": "", "2": "", "": ""} {
		if got := supersededOn("pdm", version); got != want {
			t.Errorf("the dependencies of pdm %s are as of %q, want %q", version, got, want)
		}
	}
}

func TestTheDatedIndex(t *testing.T) {
	if exec.Command("python3", "-m", "pip", "--version").Run() != nil {
		if os.Getenv("CI") != "" {
			t.Fatal("python3 with pip is not on PATH")
		}
		t.Skip("python3 with pip is not on PATH")
	}
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		file := `{"filename": "%s", "url": "../../%[1]s", "hashes": {"sha256": "ab"}, "requires-python": ">=3", "upload-time": "%s-01-01T00:00:00Z"}`
		switch r.URL.Path {
		case "/simple/tide/", "/simple/setuptools/":
			fmt.Fprintf(w, `{"files": [%s, %s, %s]}`, fmt.Sprintf(file, "old", "2018"), fmt.Sprintf(file, "later", "2021"), fmt.Sprintf(file, "new", "2025"))
		case "/simple/young/":
			fmt.Fprintf(w, `{"files": [%s]}`, fmt.Sprintf(file, "new", "2025"))
		case "/simple/undated/":
			fmt.Fprint(w, `<a href="x">new</a>`)
		default:
			http.NotFound(w, r)
		}
	}))
	defer upstream.Close()
	start := exec.Command("python3", "dated_index.py", "2019-05-02T00:00:00Z", fmt.Sprint(os.Getpid()))
	start.Env = append(os.Environ(), "PIP_INDEX_URL="+upstream.URL+"/simple")
	address, err := start.Output()
	if err != nil {
		t.Fatal(err)
	}
	for project, want := range map[string][2]string{
		"tide":       {`<a href="` + upstream.URL + `/old#sha256=ab" data-requires-python="&gt;=3">old</a>`, "later"},
		"setuptools": {"later", "new"}, "young": {"new", "old"}, "undated": {"new", "old"}, "missing": {"404", "old"},
	} {
		response, err := http.Get(strings.TrimSpace(string(address)) + "/" + project + "/")
		if err != nil {
			t.Fatal(err)
		}
		page, _ := io.ReadAll(response.Body)
		if response.Body.Close(); !strings.Contains(string(page), want[0]) || strings.Contains(string(page), want[1]) {
			t.Errorf("%s: want %q without %q in\n%s", project, want[0], want[1], page)
		}
	}
}

func TestANewerToolStillFitsThePython(t *testing.T) {
	for python, want := range map[string]string{"3.8.20": "1.8", "3.9.23": "2.2", "3.12.1": "", "": ""} {
		in := tooling.Incident{Receipt: new(ledger.Receipt)}
		in.Receipt.Toolchains = map[string]string{"python": python, "poetry": "1.1.12"}
		if got := useNewestThatFits(in, "poetry").Toolchain.Version; got != want {
			t.Errorf("with Python %q: Poetry %q, want %q", python, got, want)
		}
	}
}
