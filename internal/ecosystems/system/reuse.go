package system

import "github.com/sag/sag/ledger/tooling"

var reuse = tooling.Reuse{
	Unaffected: `(?:cd|pushd|popd|export|set|unset|echo|printf|true|:|test|\[|pwd|which|type|command -[vV]|printenv|date|uname|df|free|nproc|whoami|id|git config)(?: .*)?|env|ls(?: -\S+)*`,
	Scratch:    `^/home/[^/]+/\.cache/`,
	// A workspace with a new identity finds none of the project's own packages in the dependency cache.
	Reset: []func(tooling.Rerun) string{func(tooling.Rerun) string { return "rm -f ~/.sag/id" }},
}
