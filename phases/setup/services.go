package setup

import (
	"context"
	"sync"

	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox/services"
)

// CheckServices has a sentence for each service of the parts' best plans that cannot start on this
// machine, or that gets a stand-in there. It looks for a container engine only if that would matter.
func (c Config) CheckServices(ctx context.Context, plans []ledger.Plan) (sentences []string) {
	hasEngine := sync.OnceValue(func() bool {
		driver, err := c.NewDriver(ctx)
		return err == nil && driver.Name() != "bubblewrap"
	})
	allowed := c.Rules().ServiceImages
	for _, part := range ledger.Parts(plans) {
		for _, service := range part[0].Services {
			_, err := services.Check(service, allowed, false)
			standIn := services.StandIn(service)
			if container, _ := services.Check(service, allowed, true); err == nil && standIn == "" || container && hasEngine() {
				continue
			}
			if err != nil {
				sentences = lists.AppendNew(sentences, service.Name+" cannot start, so the verdict can be partial at best: "+err.Error()+".")
			} else {
				sentences = lists.AppendNew(sentences, "For "+service.Name+", "+standIn+".")
			}
		}
	}
	return sentences
}
