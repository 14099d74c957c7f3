package ruby

import (
	_ "embed" // the hooks
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

// gems is where a workspace installs them.
const gems = sandbox.Home + "/.gems"

// finish finds the gems that Ruby comes with, which conda-forge's hides, and has extensions built with the system's compiler.
const finish = `ln -sfn "$home"/lib/ruby/gems/* "$home/bundled"; rm -f "$home/etc/gemrc"; ` +
	`sed -i -E '/CONFIG\["[A-Z_]+"\]/s#"[^" ]*-conda[a-z0-9_]*-linux-gnu-#"#' "$home"/lib/ruby/*/*/rbconfig.rb`

var toolchain = tooling.Toolchain{
	Name: "ruby", Programs: []string{"ruby", "gem", "bundle", "bundler", "rake", "irb", "erb", "rdoc"}, OnlyPrograms: true, Conda: []string{"ruby=V"}, Default: "3.4",
	Finish: finish, Probe: "ruby --version",
	Env: map[string]string{"GEM_HOME": gems, "GEM_PATH": gems + ":$home/bundled", "BUNDLE_GLOBAL_GEM_CACHE": "true"},
	Bin: ".gems/bin", Caches: []string{".bundle/cache", ".cache/gem"},
	Export: func(_, home string) ([]string, map[string]string) { return []string{"home=" + home, finish}, nil },
	// Its versions follow no one calendar, so a release is known by its number alone.
	Releases: tooling.Releases{Significant: `^\d+(?:\.\d+){0,2}`},
	VersionFiles: []tooling.VersionFile{
		{Name: ".ruby-version", Pins: true, Patterns: []tooling.Pattern{`^\s*(?:ruby-)?(\S+)`}},
		{Name: "Gemfile", Pins: true, Patterns: []tooling.Pattern{`(?m)^ruby[ (]+["'](?:~> *)?(\d[\d.]*)["']`}},
	},
	Input: true, Image: `(?:^|/)ruby:(\d[\d.]*|latest)`, Setup: `^(?:rvm (?:use|install)|rbenv (?:install|local|global))(?: -\S+)* (\d\S*)`,
}

const (
	digits = "0123456789"
	rake   = `(?:Rakefile|rakefile|[^/]+\.rake)`
)

//go:embed hooks.rb
var hooks string

// Describe implements [tooling.Describer].
func (Ecosystem) Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{toolchain},
		Managers:   []tooling.Manager{{Name: "gem", Spec: `\w[\w.-]*(:[\w.~<>= ]+)?`, Toolchain: "ruby", Command: "gem install --no-document"}},
		Packages:   map[string]string{"rspec": "gem:rspec"},
		Mirrors:    []func(tooling.Host){mirrors},
		Runners: []tooling.Runner{
			{
				Name: "rspec", Configuration: `\.rspec(?:-local|_parallel)?|rspec/options`, Variables: `SPEC_OPTS|RSPEC_`, Hooked: true,
				Calls: []tooling.Rule{{Program: `rspec|parallel_rspec|turbo_tests`, Query: tooling.Word(`--version|-v|--help|-h|--init|--dry-run`), Tests: tooling.Always, IgnoresFailures: ` --failure-exit-code[= ]0 `}},
				Dialect: tooling.Dialect{Phrases: []tooling.Phrase{
					{Starts: digits, Means: tooling.Totals, Pattern: `^(?P<total>\d+) examples?, \d+ failures?(?:, \d+ pending)?(?:, \d+ errors? occurred outside of examples)?$`},
				}},
			},
			{
				Name: "minitest", Configuration: `minitest/\w+_plugin\.rb`, Variables: `MT_|MINITEST_|TESTOPTS?$|TEST_OPTS?$|TEST$|DEFAULT_TEST`, Hooked: true,
				Calls: []tooling.Rule{
					{Program: `rails`, Only: `^ (?:\S+ )*t(?:est(?::(?:all|system|units|models|integration|controllers|db))?)? `, Query: tooling.Help, Tests: tooling.Always},
					{Program: `ruby`, Only: ` (?:\S*/)?(?:test_\w+|\w+_test)\.rb `, Query: ` -c `, Tests: tooling.Always},
					{Program: `minitest|parallel_test`, Query: tooling.Help, Tests: tooling.Always},
				},
				Prints: []string{"minitest", "test-unit"},
				Dialect: tooling.Dialect{Phrases: []tooling.Phrase{
					{Starts: digits, Means: tooling.Totals, Pattern: `^(?P<total>\d+) (?:runs|tests), \d+ assertions, \d+ failures, \d+ errors, \d+ skips$`},
				}},
			},
			{
				Name: "test-unit", Configuration: `\.?test-unit\.yml`, Variables: `TEST_UNIT_`, Hooked: true,
				Calls: []tooling.Rule{{Program: `test-unit|testrb`, Query: tooling.Help, Tests: tooling.Always}},
				Dialect: tooling.Dialect{Phrases: []tooling.Phrase{
					{Starts: digits, Means: tooling.Totals, Pattern: `^(?P<total>\d+) tests, \d+ assertions, \d+ failures, \d+ errors, \d+ pendings, \d+ omissions, \d+ notifications$`},
				}},
			},
			{
				Name: "rake", Configuration: rake, Variables: `RAKE|SPEC$`, Generic: true, Inspect: inspectRake,
				Calls: []tooling.Rule{{
					Program: `rake|rails`, Query: tooling.Word(`--version|--help|-h|-T|--tasks|-n|--dry-run`), Skips: `^(?: (?:db|assets):\S+)+ $`,
					Tests: ` (?:\w+:)?(?:tests?|specs?|rspec)(?:[:_]\S+)? `, Maybe: tooling.Always, Builds: ` (?:build|compile) `,
					Clean: func(arguments string) string {
						return tooling.Pattern(` db:\S+| test:prepare`).Regexp().ReplaceAllString(arguments, " db:")
					},
				}},
			},
		},
		Launchers: []tooling.Launcher{
			{Program: `bundler?`, Verbs: "exec e", Valued: "--gemfile"},
			{Program: `appraisal`},
			{Program: `ruby`, Valued: "-I -r -C", Unless: "-e -c"},
		},
		Commands: []tooling.CommandRule{
			{Purpose: tooling.Prints, Line: `^(?:gem (?:env|list|-v)|bundle (?:env|list|-v))(?: |$)`},
			{Purpose: tooling.Provides, Starts: `rvm (?:use|install|get)|rbenv (?:install|local|global|rehash)|gem update --system|bundle config (?:set )?(?:--\w+ )?mirror\S*`},
			{Purpose: tooling.Publishes, Starts: `rake release\S*|kamal|cap \w+ deploy`},
			{Purpose: tooling.Installs, Starts: `gem (?:install|update|uninstall)|bundler? (?:install|update|config|check|lock|add)|bundler?(?: -\S+(?: \d+)?)*$|appraisal install`},
			{Purpose: tooling.Lints, Starts: `rubocop|standardrb|brakeman|bundler?-audit|bundle audit|reek|steep|srb|erb_?lint|importmap audit`},
			{Purpose: tooling.Documents, Starts: `yard(?:oc)?|rdoc|jekyll`},
			{Purpose: tooling.Builds, Starts: `gem build`},
		},
		Scripts: []tooling.Script{{Interpreter: `ruby`}},
		Plain:   tooling.Plain{Installers: `bundle install|gem install`, Unsafe: `^rails (?:runner|r|generate|g|new|console) |^(?:rake|rspec) .*(?:-[erEp]\b|--(?:require|execute))`},
		Files: tooling.Files{
			Configuration: `Gemfile|gems\.rb|[^/]+\.gemspec|\.bundle/config|\.gemrc|\.simplecov|rubygems_plugin\.rb`, Code: []string{".rb", ".rake"},
			Installed: `\.gems|vendor/bundle`, Locks: []string{"Gemfile.lock", "gems.locked"}, Artifacts: `(?:^|/)[^/]+\.gem$`,
		},
		Variables: tooling.Variables{
			Steering: `RUBY|GEM_|GEMRC|BUNDLER?_`, Mirrors: `BUNDLE_MIRROR__\w+`, Certificates: []string{"BUNDLE_SSL_CA_CERT"},
			Harmless: map[string]tooling.Pattern{"BUNDLE_FORCE_RUBY_PLATFORM": `true|false`, "BUNDLE_JOBS": `\d+`},
		},
		Instrument: []func(*tooling.Launch){func(l *tooling.Launch) {
			if l.HasSource(".rb") {
				l.Files["lib/sag_hooks.rb"] = hooks
				l.Shell = append(l.Shell, `[[ $RUBYOPT == *"$folder/lib/"* ]] || export RUBYOPT="-r$folder/lib/sag_hooks.rb${RUBYOPT:+ $RUBYOPT}"`)
			}
		}},
		Errors: []tooling.ErrorLine{
			{Hint: "Error)", Pattern: `^\S+:\d+:in .*\(\w[\w:]*Error\)$`},
			{Hint: "Could not find", Pattern: `^Could not find (?:gem|compatible versions)`, Follows: 1},
			{Rank: 1, Hint: "Failure", Pattern: `^ +(?:\d+\) Failure:$|Failure/Error: )`, Follows: 2},
		},
		Actions: []tooling.Action{{
			Names: "ruby/setup-ruby actions/setup-ruby", Toolchain: "ruby", Cwd: "inputs.working-directory", Run: `inputs.bundler-cache == 'true' && 'bundle install'`,
		}},
		Cells:      tooling.Cells{Subset: `^rspec (?:.* )?(?:-t|--tag|-e|--example)(?: |=|$)`, Task: `^(?:test|spec):(?:system|integration|features)$`, Variant: `^(?:jruby|truffleruby|(?:ruby-)?head$)`},
		Reuse:      reuse,
		Prefetches: []tooling.Prefetch{{Toolchain: "ruby", Files: []string{"Gemfile", "Gemfile.lock", ".ruby-version"}, Command: "bundle install || true"}},
		Extras: []tooling.Extra{
			{Purpose: tooling.Installs, File: "Gemfile", Shows: `(?m)^\s*gem`, Command: "bundle install"},
			{Purpose: tooling.Lints, File: "Gemfile", Shows: `gem ["']rubocop`, Command: "bundle exec rubocop"},
		},
		Apps: apps,
	}
}

// inspectRake takes a task for tests where the Rakefile has it depend on those.
func inspectRake(c tooling.Command, call tooling.Call, d tooling.CommandInfo) tooling.CommandInfo {
	names := call.Operands("-f -C -I -r")
	if names == nil {
		names = []string{"default"}
	}
	within := tooling.CommandInfo{Purpose: tooling.Unclear, Programs: d.Programs}
	for _, name := range names {
		needs, _ := c.Find(`task[( ]+[:"']?`+regexp.QuoteMeta(name)+`["']?(?::| *=>) *((?:[%\w]*[\[(][^\])]*|.*))`, "Rakefile")
		// Rails and Hoe define it themselves.
		implied := name == "default" && c.Mentions(`load_tasks|Hoe\.spec`, "Rakefile")
		if implied || tooling.Pattern(`(?:\b|_)(?:tests?|r?specs?)(?:\b|_)`).Match(needs) {
			within.Purpose = tooling.Tests
		}
	}
	if d.Purpose == tooling.Unclear && !slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, "db:") }) {
		d.Purpose = tooling.Installs
		return d
	}
	if d = d.ForTask(call, names, within); slices.Contains(names, "rubocop") && len(names) == 1 {
		d.Purpose = tooling.Lints
	}
	d.Runners = lists.AppendNew(d.Runners, call.Runner)
	return d
}

// mirrors carries over Bundler's mirrors and RubyGems' sources.
func mirrors(h tooling.Host) {
	settings := map[string]string{"BUNDLE_MIRROR__ALL": h.Getenv("BUNDLE_MIRROR__ALL")}
	h.ReadYAML(&settings, h.Path("~", ".bundle/config"), h.Getenv("BUNDLE_USER_CONFIG"))
	h.Trust(settings["BUNDLE_SSL_CA_CERT"])
	carried := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		// A key holds the address that is mirrored, and so might hold a password.
		if strings.HasPrefix(key, "BUNDLE_MIRROR__") && !strings.Contains(key, "@") {
			if address := h.Mirror("Bundler", settings[key]); address != "" {
				carried[key] = address
			}
		}
	}
	if len(carried) > 0 {
		// Bundler reads only its own style of YAML.
		config := "---\n"
		for _, key := range slices.Sorted(maps.Keys(carried)) {
			config += key + `: "` + carried[key] + "\"\n"
		}
		h.Write(".bundle/config", config)
	}
	var gemrc struct {
		Sources []string `yaml:":sources"`
	}
	h.ReadYAML(&gemrc, h.Path("~", ".gemrc"))
	sources := ""
	for _, source := range gemrc.Sources {
		if address := h.Mirror("RubyGems", source); address != "" {
			sources += "- " + address + "\n"
		}
	}
	if sources != "" {
		h.Write(".gemrc", ":sources:\n"+sources)
	}
}
