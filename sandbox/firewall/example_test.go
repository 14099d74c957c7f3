package firewall_test

import (
	"context"
	"fmt"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/firewall"
)

func ExamplePolicy_Check() {
	policy := firewall.NewPolicy(sandbox.Info{}, sandbox.Settings{AllowHosts: []string{"10.1.0.0/16"}, ConfigFile: "config.yaml"})
	fmt.Println(policy.Check(context.Background(), "10.1.2.3"))
	fmt.Println(policy.Check(context.Background(), "10.2.2.3"))
	// Output:
	// <nil>
	// The sandbox was kept from 10.2.2.3. It is on a private network. To open it, add this line to config.yaml: allow_hosts: ["10.2.2.3"]
}
