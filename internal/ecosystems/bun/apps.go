package bun

import "github.com/sag/sag/ledger/tooling"

var apps = tooling.Apps{
	Starts: []tooling.Start{
		{Files: []string{"package.json"}, Shows: `(?s)"scripts".*?"dev"\s*:\s*"`, Command: "bun run dev", Own: true},
		{Files: []string{"package.json"}, Shows: `(?s)"scripts".*?"start"\s*:\s*"`, Command: "bun run start", Own: true},
		{Files: []string{"index.ts", "server.ts", "src/index.ts"}, Shows: `\bBun\.serve\(`, Command: "bun {file}"},
	},
	Commands: `bun (?:run )?(?:start|dev|serve)`,
	Installs: `^bun (?:install|ci)\b`,
}
