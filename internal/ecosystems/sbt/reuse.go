package sbt

import "github.com/sag/sag/ledger/tooling"

var reuse = tooling.Reuse{
	Dependencies: `\.sbt$|(?:^|/)project/[^/]+\.(?:scala|properties)$`,
	Outputs: []tooling.Output{{
		Runner: "sbt", Paths: `(?:^|/)(?:project/target/|target/(?:streams/|(?:scala-[^/]+/)?(?:update|sync|(?:test-)?(?:classes|zinc))/))`,
		Unless: func(r tooling.Rerun) bool { return len(r.Deleted) > 0 },
	}},
	Reset: []func(tooling.Rerun) string{func(r tooling.Rerun) string {
		if !r.Runs("sbt") {
			return ""
		}
		return forget
	}},
}

// forget has testQuick run every test. With macros all is compiled again: sbt may miss a change to what one calls.
const forget = `find . -path '*/target/streams/*' -name succeeded_tests -exec rm -f -- {} +
if grep -rqE --include='*.scala' '= *macro |scala\.quoted' .; then
	find . -type d -regextype posix-extended -regex '.*/target/(scala-[^/]+/)?(test-)?(classes|zinc)' -prune -exec rm -rf -- {} +
fi`
