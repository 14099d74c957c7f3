// Package ruby describes Ruby, with Bundler, Rake, minitest, test-unit and RSpec.
package ruby

import (
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Ecosystem is Ruby.
type Ecosystem struct{}

// Name implements [tooling.Ecosystem].
func (Ecosystem) Name() string { return "ruby" }

// Manifests implements [tooling.Ecosystem].
func (Ecosystem) Manifests() []string { return []string{"Gemfile", "gems.rb", "Rakefile"} }

// Recognises implements [tooling.Recogniser]. Projects in other languages use gems for their sites, and Rake for their chores.
func (Ecosystem) Recognises(p tooling.Project) bool {
	return p.Glob("*.gemspec", "config.ru", "lib/*.rb", "test/*.rb", "spec/*.rb", "test/*/*_test.rb", "spec/*/*_spec.rb") != nil
}

// Needs implements [tooling.Ecosystem].
func (Ecosystem) Needs(p tooling.Project, program string) (ledger.Plan, bool) {
	if !tooling.Pattern(`^(?:ruby|gem|bundler?|rake|rspec|rails|appraisal|parallel_(?:test|rspec))$`).Match(program) {
		return ledger.Plan{}, false
	}
	tool, pinned := toolchain.Pinned(p)
	if !pinned {
		// A gem's own tests tend to need the libraries that Ruby had when they were written.
		tool.Source = p.Source("Gemfile", "Rakefile")
		for _, release := range [][2]string{{"2.7", "2022-06"}, {"3.1", "2023-06"}, {"3.2", "2024-06"}, {"3.3", "2025-06"}} {
			if p.Day().Format("2006-01") < release[1] {
				tool.Version = release[0]
				break
			}
		}
	}
	return ledger.Plan{Toolchains: []ledger.Toolchain{tool}}, true
}

// Plan implements [tooling.Ecosystem].
func (r Ecosystem) Plan(p tooling.Project) ledger.Plan {
	plan, _ := r.Needs(p, "ruby")
	run, source := "", p.Source(r.Manifests()...)
	if p.Has("Gemfile", "gems.rb") {
		run, plan.Steps = "bundle exec ", []ledger.Step{p.Step(ledger.RoleInstall, "bundle install", source)}
	}
	add := func(role ledger.Role, command, file string, runners ...string) {
		plan.Steps = append(plan.Steps, p.Step(role, run+command, p.Source(file, "Gemfile", "Rakefile"), runners...))
	}
	rails := p.Has("bin/rails") && p.Has("config/application.rb")
	if rails && p.Has("config/database.yml") {
		add(ledger.RoleInstall, "rails db:test:prepare", "config/database.yml")
	}
	if p.Mentions(`ExtensionTask`, "Rakefile") {
		add(ledger.RoleBuild, "rake compile", "Rakefile")
	}
	specs, tests := p.Glob("spec/*_spec.rb", "spec/*/*_spec.rb", "spec/*/*/*_spec.rb") != nil, p.Glob("test/*.rb", "test/*/*.rb") != nil
	rspec := specs && (p.Has(".rspec") || p.Mentions(`rspec`, p.Glob("Gemfile", "Gemfile.lock", "*.gemspec")...))
	if rspec {
		add(ledger.RoleTest, "rspec", ".rspec", "rspec")
	}
	switch task := testTask(p); {
	case !tests && (rspec || !specs):
	case rails:
		add(ledger.RoleTest, "rails test", "bin/rails", "minitest")
	case task != "":
		add(ledger.RoleTest, "rake "+task, "Rakefile", "rake")
	case p.Glob("test/test_*.rb", "test/*_test.rb", "test/*/*_test.rb", "spec/*_spec.rb") != nil:
		add(ledger.RoleTest, `ruby -Ilib -Itest -Ispec -e 'Dir["{test,spec}/**/{test_*,*_test,*_spec}.rb"].sort.each { |file| require "./#{file}" }'`, "", "minitest")
	}
	return plan
}

// testTask returns the name of the Rakefile's task that runs minitest or test-unit, or "".
func testTask(p tooling.Project) string {
	if name, _ := p.Find(`TestTask\.(?:new|create)[( ]+[:"'](\w+)`, "Rakefile"); name != "" && !p.Mentions(ownTestTask, "Rakefile") {
		return name
	} else if p.Mentions(ownTestTask+`|TestTask|\bHoe\.spec`, "Rakefile") {
		return "test"
	}
	return ""
}

const ownTestTask = `(?:task|TestTask\.(?:new|create))[( ]+[:"']?test\b`

// Failures implements [tooling.Ecosystem].
func (Ecosystem) Failures() []tooling.Failure {
	const nameRuby = "Name the Ruby that the project needs in .ruby-version."
	return []tooling.Failure{
		{
			Name: "ruby-required", Cause: "The project or a gem requires Ruby $1", Next: nameRuby,
			Signatures: []string{`but your Gemfile specified (?:[~>=]+ )?(\d+\.\d+(?:\.\d+)?)`, `(?:requires [Rr]uby version|depends on Ruby) [~>=]+ (\d+\.\d+)`},
			Repair:     func(in tooling.Incident) *ledger.Repair { return in.Use(toolchain.Name, in.Detail) },
		},
		{
			Name: "ruby-too-new", Cause: "The project uses $1, which Ruby no longer loads by default", Next: nameRuby,
			Signatures: []string{`cannot load such file -- (base64|bigdecimal|csv|drb|mutex_m|observer|ostruct|logger|benchmark|getoptlong|abbrev|nkf|syslog)\b`},
			Repair:     func(in tooling.Incident) *ledger.Repair { return in.Use(toolchain.Name, "3.3") },
		},
		{
			Name: "bundler-frozen", Signatures: []string{`Your bundle only supports platforms`},
			Cause: "The lock file was not made for this platform", Next: "Run `bundle lock --add-platform ruby`.", Repair: tooling.Extend("true", "BUNDLE_FORCE_RUBY_PLATFORM"),
		},
		{
			Name: "gem-library", Signatures: []string{`An error occurred while installing (pg|mysql2|sqlite3|psych|ffi|curb|rmagick) `},
			Cause: "The gem $1 is compiled against a system library that is not installed", Next: "Name the library's package in .hangar/environment.yaml.",
			Repair: func(in tooling.Incident) *ledger.Repair {
				return tooling.Install("apt:" + libraries[in.Detail])
			},
		},
		{
			Name: "gem-source", Outside: true,
			Signatures: []string{`Could not (?:fetch specs from|reach host) (?:https?://)?([\w.-]*\w)`, `Unable to download data from https?://([\w.-]+)`},
			Cause:      "The host $1 could not be reached from the sandbox", Next: "Allow $1 on this network, or name a mirror with `bundle config set --global mirror.all` (see docs/networks.md).",
		},
	}
}

// libraries maps a gem to the package of the library that it is compiled against.
var libraries = map[string]string{
	"pg": "libpq-dev", "mysql2": "libmariadb-dev", "sqlite3": "libsqlite3-dev", "psych": "libyaml-dev", "ffi": "libffi-dev", "curb": "libcurl4-openssl-dev", "rmagick": "libmagickwand-dev",
}
