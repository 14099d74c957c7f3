package python

import (
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

const wheels = sandbox.Home + "/wheels"

// offline keeps a copy of each file that pip fetched during the tests. tox and nox install into new environments
// at every run, as pip does for each build, and pip's cache is of no use without the index.
var offline = tooling.Offline{
	Before: "mkdir -p " + wheels + "; : >/tmp/pip.log; export PIP_LOG=/tmp/pip.log",
	After: `unset PIP_LOG
sed -nE 's#^\S+ +(Downloading|Using cached) (\S*/)?([A-Za-z0-9_.-]+)-([0-9][^-]*)(-[^-]+-[^-]+-[^-]+\.whl|\.tar\.gz)( .*)?$#\3==\4#p' /tmp/pip.log | sort -u | xargs -r -n1 -P4 python -m pip wheel -q --no-deps -w ` + wheels + ` || true
rm /tmp/pip.log`,
	Env: map[string]string{"PIP_FIND_LINKS": wheels, "PIP_RETRIES": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "UV_OFFLINE": "1"},
}
