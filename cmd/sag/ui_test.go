package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sag/sag/internal/browsertest"
	provider "github.com/sag/sag/internal/providertest"
)

func TestTheWorkbenchTakesARunUpAgain(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	b, project, logs := browsertest.New(t), filepath.Join(t.TempDir(), "ebb"), t.TempDir()
	write := func(name, content string) {
		path := filepath.Join(project, name)
		must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	}
	writeTest := func(sum int) {
		write("test_tiny.py", fmt.Sprintf("import unittest\n\nclass Tiny(unittest.TestCase):\n    def test_sum(self):\n        self.assertEqual(1 + 1, %d)\n", sum))
	}
	writeTest(2)
	write("prepare.sh", "echo preparing $((6*7)); sleep 600\n")
	write(".github/workflows/ci.yml", "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: actions/checkout@v4\n"+
		"      - uses: actions/setup-python@v5\n        with: {python-version: '3.12'}\n      - run: sh prepare.sh\n      - run: python -m unittest\n")

	// The model answers too early, and is sent back to run a command.
	answer := claimDone
	answer.Text = "It has one test,\nwhich adds."
	model := provider.New(t, answer, provider.Call(bashCall("ls")...), claimDone)
	cmd := exec.Command("sag", "ui", "--port", "0")
	cmd.Dir, cmd.Stderr = logs, os.Stderr
	cmd.Env = append(environment(t, "bubblewrap", logs), "SAG_ACTOR=planner", "SAG_ADVISOR_MODE=off", "SAG_ACTION_PROVIDER=openai",
		"SAG_ACTION_MODEL="+provider.Model, "OPENAI_BASE_URL="+model.URL+"/v1", "OPENAI_API_KEY="+provider.Key)
	out, err := cmd.StdoutPipe()
	must(errors.Join(err, cmd.Start()))
	t.Cleanup(func() { _ = cmd.Process.Signal(os.Interrupt); _ = cmd.Wait() })
	var link string
	_, err = fmt.Fscanf(bufio.NewReader(out), "The Workbench is at %s", &link)
	must(err)
	home, err := os.UserHomeDir()
	must(err)
	fromHome, err := filepath.Rel(home, project)
	must(err)
	state := func(want string) {
		t.Helper()
		b.Until(fmt.Sprintf(`document.querySelector("h1 .badge")?.innerText == %q`, want))
	}

	b.Open(link)
	b.Press("New set-up")
	b.Type("textarea", "~/"+fromHome)
	b.Press("Start")
	for _, next := range []string{"Resume", "Run again"} {
		b.See("preparing 42", "!has not run", "!did not finish", "!partial")
		b.Until(`/sh prepare.sh.*running.*python -m unittest.*waiting/s.test(document.querySelector("table").innerText)`)
		b.Press("Cancel the run")
		b.See("it was interrupted", "!unavailable")
		if next == "Run again" {
			write("prepare.sh", "true\n")
		}
		b.Press(next)
	}
	state("success")

	b.Press("sag-ebb")
	b.Type("textarea", "What does it test?")
	b.Press("Start the task")
	state("done")
	b.Until(`document.querySelector(".view").innerText.startsWith("Answer\nIt has one test,\nwhich adds.")`)
	b.See("!partial", "!What needs attention")
	b.Press("Workspaces")
	b.Type("input[type=search]", "sag-ebb success")
	b.Until(`document.querySelectorAll(".runs li").length == 1 && location.search`)
	b.Press("success")

	// The emulator would take chromedp's key events twice.
	send := func(keys string) {
		t.Helper()
		b.Until(fmt.Sprintf(`document.querySelector(".xterm textarea").dispatchEvent(new InputEvent("input", {inputType: "insertText", data: %q})) || true`, keys))
	}
	b.Press("Open a terminal")
	b.See("connected")
	send("seq 99999; yes flood$((6*7))\r")
	b.See("flood42")
	send("\x03")
	b.See("^C")
	send("echo calm$((6*7))\r")
	b.See("calm42")
	b.Press("Back to the workspace")

	b.Press("success")
	writeTest(3)
	b.Press("Test again")
	b.See("test of a change", "2 != 3")
	writeTest(2)
	b.Press("Test again")
	state("success")
	b.See("test of a change")
}
