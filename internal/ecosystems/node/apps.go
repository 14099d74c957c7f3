package node

import "github.com/sag/sag/ledger/tooling"

func packageScript(name tooling.Pattern) tooling.Start {
	return tooling.Start{Files: []string{"package.json"}, Shows: `(?s)"scripts".*?"(` + name + `)"\s*:\s*"`, Command: "npm run $1", Own: true}
}

var apps = tooling.Apps{
	Starts: []tooling.Start{
		// A start script tends to need a production build, and production's settings.
		packageScript(`dev|develop|start:dev`), packageScript(`start`), packageScript(`serve|server`),
		{Files: []string{"server.js", "app.js", "index.js", "src/server.js", "src/index.js"}, Shows: `\.listen\(`, Command: "node {file}"},
	},
	Commands:  `node [\w/.-]+\.[cm]?js|(?:npm|yarn|pnpm) (?:run )?(?:start|dev|serve)`,
	Wrappers:  []tooling.Wrapper{{File: "pnpm-lock.yaml", Program: `^npm run `, Call: "pnpm run "}, {File: "yarn.lock", Program: `^npm run `, Call: "yarn run "}},
	Installs:  `^(?:npm ci\b|(?:(?:npm|pnpm) (?:install|i)|yarn(?: install)?)(?: --[^g]\S*)*$)`,
	Crashed:   `^\[nodemon\] app crashed|^Failed running '.*'`,
	Debuggers: []int{9229, 35729},
	Env:       map[string]string{"BROWSER": "none"},
}
