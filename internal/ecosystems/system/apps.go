package system

import "github.com/sag/sag/ledger/tooling"

var apps = tooling.Apps{Commands: `make (?:run|serve|server|dev|start)`}
