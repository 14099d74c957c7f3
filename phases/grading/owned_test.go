package grading

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/ecosystem"
)

func TestWhichFilesAreTheInstances(t *testing.T) {
	base := fstest.MapFS{
		"ci/go.sh": {Data: []byte("#!/bin/sh\npytest -c ci/strict.ini\n")}, "ci/strict.ini": {}, "ci/deploy.sh": {}, "src/build/env.py": {},
	}
	for _, c := range []struct{ fix, tests, owned, free string }{
		{
			fix: "src/a.py", tests: "tests/test_a.py",
			owned: `tests tests/helpers.py tests/data/x.json pkg/a_test.go lib/a.spec.ts lib/__tests__/a.js test.js web/setupTests.js runtests.py
				core/src/test/java/A.java core/src/integrationTest/kotlin/A.kt pkg/testdata/a.txt
				conftest.py src/conftest.py pytest.ini pyproject.toml tox.ini sitecustomize.py a.pth package.json .mocharc.yml pom.xml .mvn/maven.config
				mvnw build.gradle go.mod Cargo.lock Makefile ci/go.sh ci/strict.ini
				pytest.py unittest/__init__.py node_modules/mocha/bin/mocha target/classes/A.class .venv/lib/a.py`,
			free: `src/a.py src/new.py src/latest.py src/contest/a.py src/main/java/Attest.java src/build/env.py src/build/new.py
				src/pytest.py ci/deploy.sh README.md`,
		},
		{fix: "django/test/client.py", tests: "tests/a/tests.py", owned: "tests/b/models.py", free: "django/test/client.py django/test/utils.py"},
		{fix: "np/testing/a.py", tests: "np/testing/tests/test_a.py", owned: "np/testing/tests/b.py", free: "np/testing/b.py"},
		{fix: "src/lib.rs Cargo.toml", tests: "src/lib.rs", owned: "Cargo.toml", free: "src/lib.rs src/other.rs"},
		{fix: "a/a.go", tests: "b/b_test.go checks/one.py", owned: "checks/two.py", free: "b/b.go"},
	} {
		plans := []ledger.Plan{{Steps: []ledger.Step{{Command: "sh ci/go.sh", Cwd: "."}}}}
		o, err := newOwnedFiles(ecosystem.NewSet(nil), base, plans)
		if err != nil {
			t.Fatal(err)
		}
		o.learn(strings.Fields(c.fix), strings.Fields(c.tests))
		for want, names := range map[bool]string{true: c.owned, false: c.free} {
			for name := range strings.FieldsSeq(names) {
				if o.has(name) != want {
					t.Errorf("with a fix of %s, %s is the instance's: got %v", c.fix, name, !want)
				}
			}
		}
	}
}
