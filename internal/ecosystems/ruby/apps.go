package ruby

import "github.com/sag/sag/ledger/tooling"

var apps = tooling.Apps{
	Starts: []tooling.Start{
		{Files: []string{"config/application.rb"}, Shows: `Rails::Application`, Command: "bundle exec rails db:prepare; bundle exec rails server"},
		{Files: []string{"config.ru"}, Shows: `(?m)^\s*run\b`, Command: "bundle exec rackup"},
	},
	Commands: `(?:bundle exec |bin/)?(?:rails s(?:erver)?|rackup|puma)\b`,
	Installs: `^bundle(?: install\b|$)`,
}
