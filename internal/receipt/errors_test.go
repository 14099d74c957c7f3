package receipt

import (
	"strings"
	"testing"

	"github.com/sag/sag/internal/builtin"
)

func TestFirstErrors(t *testing.T) {
	for output, want := range map[string]string{
		"[INFO] ErrorProne\n[ERROR] COMPILATION ERROR :\n\x1b[1m[ERROR] /w/A.java:[3,1] cannot find symbol\x1b[m\n[ERROR] -> [Help 1]\n": "[ERROR] /w/A.java:[3,1] cannot find symbol",
		"[ERROR] A.java:[3,1] no symbol\n[ERROR]   symbol: x\n[ERROR] -> [Help 1]\n[ERROR] A.java:[3,1] no symbol\n  symbol: x\n":        "[ERROR] A.java:[3,1] no symbol|[ERROR]   symbol: x",
		"/w/a.js:2\nf()\n^\n\nTypeError: f\n    at g (/w/a.js:2:1)\n    at load (node:internal/modules:1:1)\n\n 1 fail\n":                "/w/a.js:2|f()|^|TypeError: f|    at g (/w/a.js:2:1)",
		"* What went wrong:\nNo JDK.\n\n* Try:\nagain\n":                                               "* What went wrong:|No JDK.",
		"Traceback\n  File \"x\", line 1\n    import a\nModuleNotFoundError: No module named 'a'\n":    "  File \"x\", line 1|    import a|ModuleNotFoundError: No module named 'a'",
		"   Compiling a\nerror[E0425]: cannot find `x`\n --> src/lib.rs:1:1\n|":                        "error[E0425]: cannot find `x`| --> src/lib.rs:1:1",
		"bash: line 1: mvn: command not found\nmake: *** [test] Error 127\n":                           "bash: line 1: mvn: command not found",
		"docs: exit 1 (2 seconds) /w> sphinx\n___ test_a[b c] ___\n___ coverage: platform linux ___\n": "docs: exit 1 (2 seconds) /w> sphinx|___ test_a[b c] ___",
		"a\nb\n\nc\nd": "b|c|d",
	} {
		if got := strings.Join(firstErrors(builtin.Set(), strings.NewReader(output)), "|"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPipsFrameDoesNotCrowdOutTheCause(t *testing.T) {
	const cause = "FileNotFoundError: no README"
	got := firstErrors(builtin.Set(), strings.NewReader("  × python setup.py egg_info did not run successfully.\n  │ exit code: 1\n  ╰─> [2 lines of output]\n      Traceback\n      "+
		cause+"\n× Encountered error while generating package metadata.\n╰─> See above for output.\nnote: a\nhint: b\n"))
	if len(got) != 1 || strings.TrimSpace(got[0]) != cause {
		t.Errorf("got %q", got)
	}
}
