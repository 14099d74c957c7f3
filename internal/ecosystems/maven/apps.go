package maven

import "github.com/sag/sag/ledger/tooling"

func startPlugin(artifact tooling.Pattern, goal string) tooling.Start {
	return tooling.Start{Files: []string{"pom.xml"}, Shows: `<artifactId>` + artifact + `</artifactId>`, Command: "mvn -B " + goal}
}

var apps = tooling.Apps{
	Starts: []tooling.Start{
		startPlugin(`spring-boot-maven-plugin`, "spring-boot:run"), startPlugin(`quarkus-maven-plugin`, "quarkus:dev"),
		startPlugin(`micronaut-maven-plugin`, "mn:run"), startPlugin(`jetty(?:-ee\d+)?-maven-plugin`, "jetty:run"),
	},
	Commands:  `(?:\./mvnw|mvn)(?: -\S+| clean| compile| package)* (?:spring-boot:run|quarkus:dev|mn:run|(?:jetty|tomcat\d|cargo):run(?:-war)?)`,
	Debuggers: []int{5005},
	Wrappers:  []tooling.Wrapper{{File: "mvnw", Program: `^mvn `, Call: "./mvnw "}},
}
