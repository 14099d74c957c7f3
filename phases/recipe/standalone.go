package recipe

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/phases"
)

// checkout writes the run's commit into the image, with its ancestors and their tags, and nothing later.
func (r *Recipe) checkout(d *dockerfile) error {
	repo := r.Repository
	if repo.Commit == "" || repo.Dirty {
		return errors.New("a standalone Dockerfile checks a commit out, and the run's sources were in none: commit them and run again, or use the format dockerfile")
	}
	fetch := func(from string) string {
		// A destination makes git bring the tags.
		script := fmt.Sprintf("git init -q\ngit fetch -q --update-shallow %s %s:refs/heads/checkout\ngit checkout -q checkout\nrm .git/FETCH_HEAD\n", shell.Quote(from), shell.Quote(repo.Commit))
		if slices.Contains(r.files, ".gitmodules") {
			script += "git submodule update -q --init --recursive\n"
		}
		return script
	}
	if u, err := url.Parse(repo.Location); !filepath.IsAbs(repo.Location) && (err != nil || u.Scheme != "file") {
		d.section("The commit")
		d.script("RUN", strings.Replace(fetch("origin"), "\n", "\ngit remote add origin "+shell.Quote(repo.Location)+"\n", 1))
		return nil //nolint:nilerr // user@host:path is a remote, and no URL
	}
	d.section("The commit, from the repository that is the build's context. Nothing else of that stays in the image.")
	d.line("FROM toolchains AS checkout\nCOPY --chown=sag:sag . /tmp/context")
	d.script("RUN", fetch("/tmp/context"))
	d.line("FROM toolchains\nCOPY --from=checkout --chown=sag:sag %s .", phases.CheckoutPath(repo))
	return nil
}

// testDependencies writes a layer that runs the tests once, since only that shows what Maven, tox and their like download.
func (r *Recipe) testDependencies(d *dockerfile, start string, tests []stage) {
	var before, after []string
	env := map[string]string{}
	for _, got := range r.Installed {
		t, _ := r.set().Toolchain(got.Wanted.Name)
		before, after = lists.AppendNew(before, t.Offline.Before), lists.AppendNew(after, t.Offline.After)
		maps.Copy(env, t.Offline.Env)
	}
	script := strings.Join(before, "\n") + "\n" + start
	for _, s := range tests {
		script += "bash -ec " + shell.Quote(strings.TrimSpace(s.script)) + " || true\n"
	}
	d.section("What the tests download. They run once for that, and their result does not count here.")
	d.script("RUN", script+strings.Join(after, "\n"))
	d.env(env)
}
