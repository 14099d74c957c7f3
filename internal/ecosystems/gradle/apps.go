package gradle

import "github.com/sag/sag/ledger/tooling"

func startTask(shows tooling.Pattern, task string) tooling.Start {
	return tooling.Start{Files: []string{"build.gradle", "build.gradle.kts"}, Shows: shows, Command: "gradle " + task}
}

var apps = tooling.Apps{
	Starts: []tooling.Start{
		startTask(`(?m)(?:id|plugin)\W+org\.springframework\.boot["'](?:\)? *version *\S+|\))? *$`, "bootRun"), startTask(`id\W+io\.quarkus["']`, "quarkusDev"),
		startTask(`io\.micronaut\.application|io\.ktor\.plugin`, "run"),
	},
	Commands: `(?:\./gradlew|gradle) (?:[\w:-]*:)?(?:bootRun|quarkusDev|run)`,
	Wrappers: []tooling.Wrapper{
		{File: "gradlew", Program: `^gradle `, Call: "./gradlew "},
		// A daemon would run the application outside the command's own processes, and outlive it.
		{File: ".", Program: `^(?:\./gradlew|gradle) `, Call: "${0}--no-daemon "},
	},
}
