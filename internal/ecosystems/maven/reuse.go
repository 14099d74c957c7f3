package maven

import "github.com/sag/sag/ledger/tooling"

// Nothing of target is kept: Maven leaves the classes and resources of deleted sources there, and misses a changed constant.
var reuse = tooling.Reuse{Offline: map[string]string{"MAVEN_ARGS": "--offline"}}
