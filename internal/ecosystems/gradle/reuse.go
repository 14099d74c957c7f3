package gradle

import (
	"github.com/sag/sag/internal/ecosystems/jvm"
	"github.com/sag/sag/ledger/tooling"
)

var reuse = tooling.Reuse{
	Outputs: []tooling.Output{
		{Runner: "gradle", Paths: `(?:^|/)\.gradle/`},
		// Gradle's compilers remove their own stale classes, but a build's tasks may copy into the same folders.
		{Runner: "gradle", Paths: `(?:^|/)build/(?:classes|resources|kotlin|tmp|generated)/`, Unless: func(r tooling.Rerun) bool { return len(r.Deleted) > 0 }},
	},
	Select: []func([]tooling.Selected) map[string]string{func(tests []tooling.Selected) map[string]string {
		return tooling.Narrow("SAG_SELECT_GRADLE", ",", tests, func(test tooling.Selected) []string { return jvm.Selectors(test, ".") })
	}},
}
