package git

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
)

func TestNeighborsAreFetchedWithoutCredentials(t *testing.T) {
	srv, dir := newServer(t), project(t)
	srv.publish(t, dir, "open/tide")
	srv.publish(t, dir, "acme/private")
	userConfig(t, "[credential]\n\thelper = \"!f() { echo username=u; echo password=sesame; }; f\"\n[url \""+srv.URL+"/\"]\n\tinsteadOf = https://github.com/\n")
	open := func() withNeighbors {
		s, _ := checkout(t, Request{Location: dir, CacheDir: t.TempDir()})
		s.UseGitHub(t.Context(), "")
		return s.FS().(withNeighbors)
	}
	if _, _, err := open().Fetch("open/tide", "v1"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("without an origin on GitHub: %v", err)
	}

	sh(t, dir, "git remote add origin https://github.com/acme/tide")
	files, old := open(), sh(t, dir, "git rev-parse old")
	for ref, want := range map[string]string{"v1": "one\n", "main": "two\n", old: "one\n"} {
		other, commit, err := files.Fetch("open/tide", ref)
		if err != nil {
			t.Fatal(ref, err)
		}
		equal(t, "text at "+ref, string(must(fs.ReadFile(other, "lib/a.txt"))), want)
		equal(t, "commit of "+ref, commit, sh(t, dir, "git rev-parse "+ref+"^{commit}"))
	}
	for uses, want := range map[string]string{
		"acme/private@v1": "it is private", "open/tide@v9": "v9", "open/..@v1": "no owner/name@ref", "open/tide@--upload-pack=x": "no owner/name@ref",
	} {
		slug, ref, _ := strings.Cut(uses, "@")
		if _, _, err := files.Fetch(slug, ref); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", uses, err, want)
		}
	}
	equal(t, "a password was sent", srv.shown["acme"] || srv.shown["open"], false)
}
