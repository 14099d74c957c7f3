package setup

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"
)

func TestAMirrorIsNotFreedWhileItIsRead(t *testing.T) {
	dir := t.TempDir()
	publish := exec.Command("sh", "-ec", `git init -q; echo text >file; git add file
git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm first; git update-server-info`)
	publish.Dir = dir
	if out, err := publish.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	server := httptest.NewServer(http.StripPrefix("/acme/tide", http.FileServer(http.Dir(dir+"/.git"))))
	defer server.Close()

	c := Config{CacheDir: t.TempDir()}
	for range 2 { // one that was freed is fetched again
		source, err := c.Fetch(t.Context(), server.URL+"/acme/tide", "")
		mirrors := c.cachedMirrors()
		if err != nil || len(mirrors) != 1 {
			t.Fatalf("%d mirrors: %v", len(mirrors), err)
		}
		if gone, err := mirrors[0].free(); gone || err != nil {
			t.Errorf("while it is read: %v, %v", gone, err)
		}
		source.Close()
		if gone, err := mirrors[0].free(); !gone || err != nil || c.cachedMirrors() != nil {
			t.Errorf("afterwards: %v, %v", gone, err)
		}
	}
}

// BenchmarkWarmSizes is what a warm run spends on sizes, with 100 caches and 100 kept workspaces.
func BenchmarkWarmSizes(b *testing.B) {
	c, driver := Config{CacheDir: b.TempDir()}, seizedDriver{}
	for i := range 100 {
		c.sizeFile(driver.Name(), "caches", fmt.Sprint(i)).write(1e7, 0)
		c.sizeFile(driver.Name(), "workspaces", fmt.Sprint(i)).write(1e7, 0)
	}
	for b.Loop() {
		if err := errors.Join(c.trimCaches(b.Context(), driver, nil), c.warnOfWorkspaces(b.Context(), driver, "record")); err != nil {
			b.Fatal(err)
		}
	}
}
