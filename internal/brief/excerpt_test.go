package brief

import (
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
)

func TestTheExcerptHasWhatTestsNeedWhereverItStands(t *testing.T) {
	licence := strings.Repeat("# Licensed under the terms that follow.\n", 30)
	for name, test := range map[string]struct{ content, want, not string }{
		".travis.yml": {
			"\ufeff" + licence + "language: python\r\ndeploy:\n  password: x\nmatrix:\n  include:\n" + strings.Repeat("  - python: '2.7'\n    env: A=1\n", 90) +
				"addons:\n  apt:\n    packages:\n    - libzbar0\nscript:\n- nosetests -v\n",
			"addons:\n  apt:\n    packages:\n    - libzbar0\nscript:\n- nosetests -v", "password",
		},
		"tox.ini": {
			"[testenv:docs]\ndeps = sphinx\n[other]\n" + strings.Repeat("option = value\n", 90) + "[testenv]\ndeps =\n    arrow<1\ncommands = pytest\n",
			"[testenv]\ndeps =\n    arrow<1\ncommands = pytest", "sphinx",
		},
		"Makefile": {licence + strings.Repeat("a.o: a.c\n\tcc -c a.c\n", 90) + "clean:\n\trm *.o\ntest: a.o\n\t./run --all\n", "test: a.o\n\t./run --all", "rm *.o"},
	} {
		got := testConfiguration(fstest.MapFS{name: {Data: []byte(test.content)}})
		if !strings.Contains(got, test.want) || strings.Contains(got, test.not) || strings.Contains(got, "Licensed") || len(got) > excerptSize+50 {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func FuzzExcerpt(f *testing.F) {
	f.Add("[a]\n- b:\n\t-\n  test: c\r\n---\n")
	f.Fuzz(func(t *testing.T, content string) {
		if got := excerpt(content, 50); len(got) > 50 {
			t.Errorf("%d bytes", len(got))
		}
	})
}

func TestTheTaskHasTheDateOfTheCommit(t *testing.T) {
	b := &Brief{evidence: &ci.Evidence{}}
	b.evidence.Add(ledger.Event{Payload: &ledger.RunStarted{Repository: ledger.Repository{CommitTime: time.Date(2014, 8, 24, 12, 0, 0, 0, time.UTC)}}})
	if task := b.Task(); !strings.Contains(task, "2014-08-24") {
		t.Error(task)
	}
}
