package node

import (
	"testing"

	"github.com/sag/sag/ledger"
)

func TestAnOldNodeGypIsToldWhereTheHeadersAre(t *testing.T) {
	for version, want := range map[string]string{"18.20.5": "/node", "22.22.3": "/node", "24.16.0": ""} {
		if env, _ := activate([]ledger.Installation{{Version: version, Home: "/node"}}); env["npm_config_nodedir"] != want {
			t.Errorf("Node %s gets %v", version, env)
		}
	}
}
