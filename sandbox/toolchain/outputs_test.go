package toolchain_test

import (
	"context"
	"crypto/rand"
	"testing"

	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/toolchain"
)

func TestNoCacheCarriesAProjectsOwnOutputs(t *testing.T) {
	for name, c := range map[string]struct {
		toolchains []string
		// make builds something into the cache, beside a download; look prints which of the two are there.
		make, look string
	}{
		"maven": {
			[]string{"java 17", "maven"},
			`touch own.jar; mvn -B -q install:install-file -Dfile=own.jar -DgroupId=tide -DartifactId=own -Dversion=1.0 -Dpackaging=jar
			mkdir -p ~/.m2/repository/tide/gradle/1.0; touch ~/.m2/repository/tide/gradle/1.0/gradle-1.0.pom`,
			`cd ~/.m2/repository; find . -path './tide/*' -type f -printf 'own\n' -quit; find org -name 'maven-install-plugin*.jar' -printf 'download\n'`,
		},
		"pip": {
			[]string{"python 3.12"},
			`mkdir own-1.0; echo 'import setuptools; setuptools.setup(name="own", version="1.0")' >own-1.0/setup.py; tar -czf own-1.0.tar.gz own-1.0
			pip install -q own-1.0.tar.gz`,
			`find ~/.cache/pip/ -name 'own-*.whl' -printf 'own\n'; echo download`,
		},
		"uv": {
			[]string{"python 3.12", "uv"},
			`mkdir own; echo 'import setuptools; setuptools.setup(name="own", version="1.0")' >own/setup.py; uv pip install -q --system ./own`,
			`find ~/.cache/uv/ -name 'own-*.whl' -printf 'own\n'; find ~/.cache/uv/ -name setuptools -printf 'download\n' -quit`,
		},
		"npm": {
			[]string{"node 22"},
			`mkdir own app; echo '{"name":"own","version":"1.0.0"}' >own/package.json; tar -czf own.tgz own; cd app; npm install --silent --no-audit ../own.tgz ms`,
			`for file in $(find ~/.npm/_cacache/content-v2 -type f); do tar -tzf $file 2>/dev/null || true; done | sed -n 's,^own/p.*,own,p; s,^package/index.js,download,p' | sort -r`,
		},
		"yarn": {
			[]string{"node 22", "yarn"},
			`mkdir own app; echo '{"name":"own","version":"1.0.0"}' >own/package.json; tar -czf own.tgz own; cd app; yarn -s add file:../own.tgz ms`,
			`ls ~/.cache/yarn/v6 | sed -n 's/^npm-own.*/own/p; s/^npm-ms.*/download/p' | sort -ru`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			installed := provide(t, workspace(t), c.toolchains...)
			driver, cache := testenv.Bubblewrap(t), "test-"+rand.Text()
			t.Cleanup(func() { _ = driver.DropCache(context.Background(), cache) })
			open := func() sandbox.Workspace {
				spec := testenv.Spec(driver)
				spec.Cache = cache
				ws, err := driver.Create(t.Context(), spec)
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { ws.Close(); _ = driver.Remove(context.Background(), spec.Name) })
				return ws
			}
			run := func(ws sandbox.Workspace, script, want string) {
				t.Helper()
				env, err := toolchain.Catalog{}.Claim(t.Context(), ws, installed)
				if err != nil {
					t.Fatal(err)
				}
				expect(t, ws, env, script, want)
			}
			first := open()
			run(first, c.make, "")
			run(first, c.look, "own download")
			run(open(), c.look, "download")
			run(first, c.look, "own download")
		})
	}
}
