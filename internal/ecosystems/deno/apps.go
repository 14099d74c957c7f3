package deno

import "github.com/sag/sag/ledger/tooling"

var apps = tooling.Apps{
	Starts: []tooling.Start{
		{Files: []string{"deno.json", "deno.jsonc"}, Shows: `(?s)"tasks".*?"(dev|start|serve)"\s*:`, Command: "deno task $1", Own: true},
		{Files: []string{"main.ts", "server.ts"}, Shows: `\bDeno\.serve\(`, Command: "deno run --allow-all {file}"},
	},
	Commands: `deno (?:task (?:start|dev|serve)|serve)`,
}
