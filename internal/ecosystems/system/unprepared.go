package system

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/internal/prepare"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

const addToInstall = "Add the command that does it to install in .hangar/environment.yaml."

// appFailures returns the failures of an application that was not prepared for its tests.
func appFailures() []tooling.Failure {
	noChrome := []string{
		`No binary for Chrom\w+ browser`, `Could not find (?:Chrome|Chromium|expected browser)`, `CHROME_PATH environment variable must be set`,
		`Unable to obtain driver for chrome`, `chromedriver' executable needs to be in PATH`, `No usable sandbox!`,
	}
	return []tooling.Failure{
		{
			Name: "missing-settings", Cause: "A setting or a file of settings is missing", Next: addToInstall, Repair: preparation(prepare.Settings),
			Signatures: []string{
				`ImproperlyConfigured: (?:Set the \w+ env|The SECRET_KEY setting must not be empty)`, `UndefinedValueError: `, `KeyError: '[A-Z]+_[A-Z_]+'`, `validation errors? for \w*Settings`,
				`Config validation error`, `Environment variable not found: `, `Invalid environment variables`, `MissingEnvVarsError`, `environment variable \W?[A-Z_]+\W? (?:is )?(?:not set|required|missing)`,
				`Error loading \.env`, `\.env(?:\.\w+)?\W{0,3} (?:[Nn]o such file|(?:file )?not found)`, `o such file or directory\W+(?:open )?\W?\S*\.env\b`,
			},
		},
		{
			Name: "client-not-generated", Signatures: []string{`@prisma/client did not initialize yet`, `Cannot find module '\S*(?:\.prisma/client|generated/prisma)`},
			Cause: "The database client has not been generated", Next: addToInstall, Repair: preparation(prepare.Clients),
		},
		{
			Name: "not-migrated", Cause: "The database has no tables", Next: addToInstall, Repair: preparation(prepare.Migrations),
			Signatures: []string{`relation \\?"[\w.]+\\?" does not exist`, `no such table: `, `Table '[\w.]+' doesn't exist`, `does not exist in the current database`},
		},
		{
			Name: "static-files", Signatures: []string{`Missing staticfiles manifest entry`},
			Cause: "The static files have not been collected", Next: addToInstall, Repair: preparation(prepare.StaticFiles),
		},
		{
			Name: "missing-browser", Signatures: noChrome, Cause: "The tests need a browser", Next: "Name a package that provides one in .hangar/environment.yaml.",
			Repair: func(tooling.Incident) *ledger.Repair { return tooling.Install("apt:chromium", "apt:chromium-driver") },
		},
		{
			Name: "browser-not-found", Signatures: append(noChrome, `Cannot start Chrom`, `Failed to launch the browser`), Cause: "The tests do not find the browser",
			Next: "Set CHROME_BIN, or the runner's own variable, in .hangar/environment.yaml.", Repair: useChromium,
		},
		noServer("postgres", "PostgreSQL", `ostgres(?:ql)?(?:\+\w+)?`), noServer("mysql", "MySQL", `mysql(?:\+\w+)?`, `Can't connect to (?:MySQL )?server on '(?:localhost|127\.0\.0\.1)'`),
		noServer("redis", "Redis", ""), noServer("mongo", "MongoDB", ""), noServer("rabbitmq", "RabbitMQ", ""),
	}
}

// preparation returns a Repair that adds the project's commands of one kind as a step, unless the plan has them.
func preparation(kind prepare.Kind) func(tooling.Incident) *ledger.Repair {
	return func(in tooling.Incident) *ledger.Repair {
		var lines []string
		var source string
		for _, c := range prepare.Commands(in.Project, in.Plan) {
			if c.Kind == kind && !slices.ContainsFunc(in.Plan.Steps, func(s ledger.Step) bool { return strings.Contains(s.Command, c.Line) }) {
				lines, source = append(lines, c.Line), cmp.Or(source, c.Source)
			}
		}
		if lines == nil {
			return nil
		}
		step := in.Project.Step(ledger.RoleInstall, strings.Join(lines, "\n"), source)
		return &ledger.Repair{Kind: ledger.RepairStep, Step: &step, Reason: "runs " + text.Code(strings.Join(lines, "; "))}
	}
}

// Chromium's own sandbox cannot start inside another, and Debian's launcher needs files in /etc.
const chromium = `mkdir -p ~/.local/bin && cd ~/.local/bin
printf '#!/bin/sh\nexec /usr/lib/chromium/chromium --no-sandbox --disable-background-networking --disable-component-update --disable-quic "$@"\n' | install /dev/stdin chromium
ln -sf chromium google-chrome
printf "%s=$PWD/chromium\n" CHROME_BIN CHROMIUM_BIN CHROME_PATH PUPPETEER_EXECUTABLE_PATH SE_BROWSER_PATH >>"$GITHUB_ENV"`

func useChromium(in tooling.Incident) *ledger.Repair {
	if !slices.ContainsFunc(in.Plan.Packages, func(p ledger.Package) bool { return p.Name == "chromium" }) {
		return nil
	}
	step := in.Project.Step(ledger.RoleInstall, chromium, "the table of known failures")
	return &ledger.Repair{Kind: ledger.RepairStep, Step: &step, Reason: "points them to Debian's Chromium"}
}

// noServer is the failure of tests that find nothing on a server's usual port. Scheme matches that of its URLs, if they name its user.
func noServer(image, title string, scheme tooling.Pattern, signatures ...string) tooling.Failure {
	known, _ := images.Find(image)
	port, local := strconv.Itoa(known.Port), `(?:localhost|127\.0\.0\.1|\[?::1\]?)`
	return tooling.Failure{
		Name: "no-" + image, Cause: "Nothing answers on " + title + "'s port", Next: "Name the server under services in .hangar/environment.yaml.",
		Signatures: append(signatures,
			`ECONNREFUSED `+local+`:`+port+`\b`, `Connection to `+local+`:`+port+` refused`, `:`+port+`[:.](?: connect:| \[Errno 111\])? [Cc]onnection refused`,
			`, port `+port+` failed: (?:Connection refused|could not receive)`, `Connect call failed \('127\.0\.0\.1', `+port+`\)`),
		Repair: func(in tooling.Incident) *ledger.Repair {
			if slices.ContainsFunc(in.Plan.Services, func(s ledger.Service) bool { other, _ := images.Find(s.Image); return other.Port == known.Port }) {
				return nil
			}
			service := &ledger.Service{Name: image, Image: image, Env: account(image, scheme, in)}
			return &ledger.Repair{Kind: ledger.RepairService, Service: service, Reason: "starts " + title}
		},
	}
}

// account returns the variables that give a server the user and the database of the first URL in the app's settings.
func account(image string, scheme tooling.Pattern, in tooling.Incident) map[string]string {
	if scheme == "" {
		return nil
	}
	settings := strings.Join(slices.Sorted(maps.Values(in.Plan.Env)), "\n")
	for _, name := range []string{".env.test", ".env", prepare.Template(in.Project, ".env")} {
		settings += "\n" + in.Project.Read(name)
	}
	address, err := url.Parse("db:" + scheme.Between("", `:(//[^\s"'$]+)`).Find(settings))
	if err != nil {
		address = &url.URL{}
	}
	user, database := address.User.Username(), strings.TrimPrefix(address.Path, "/")
	password, _ := address.User.Password()
	env := map[string]string{"MYSQL_ALLOW_EMPTY_PASSWORD": "yes", "MYSQL_USER": user, "MYSQL_PASSWORD": password, "MYSQL_DATABASE": database}
	if image == "postgres" {
		env = map[string]string{"POSTGRES_HOST_AUTH_METHOD": "trust", "POSTGRES_USER": user, "POSTGRES_DB": database}
	} else if user == "root" {
		env = map[string]string{"MYSQL_ALLOW_EMPTY_PASSWORD": "yes", "MYSQL_ROOT_PASSWORD": password, "MYSQL_DATABASE": database}
	}
	maps.DeleteFunc(env, func(_, value string) bool { return value == "" })
	return env
}
