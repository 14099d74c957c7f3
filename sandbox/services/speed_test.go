package services_test

import (
	"context"
	"testing"
	"time"

	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/services"
)

// BenchmarkPostgreSQL times a new database until it is ready, as a process on bubblewrap and as a container, in turns.
func BenchmarkPostgreSQL(b *testing.B) {
	ready := func(driver sandbox.Driver) time.Duration {
		ws := testenv.Workspace(b, driver)
		// The next one needs the port, where that is the host's.
		defer func() { _ = driver.Remove(context.Background(), ws.Info().Name) }()
		began := time.Now()
		_, err := services.Host{Workspace: ws}.Start(b.Context(), ledger.Service{
			Name: "db", Image: "postgres:16", Env: vars{"POSTGRES_PASSWORD": "dev", "POSTGRES_DB": "tides"},
		})
		if err != nil {
			b.Fatal(err)
		}
		return time.Since(began)
	}
	bubblewrap, docker := testenv.Bubblewrap(b), testenv.Docker(b)
	ready(bubblewrap) // these fill the caches
	ready(docker)
	var process, container time.Duration
	for b.Loop() {
		process, container = process+ready(bubblewrap), container+ready(docker)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(process.Seconds()/float64(b.N), "s/process")
	b.ReportMetric(container.Seconds()/float64(b.N), "s/container")
	b.ReportMetric(process.Seconds()/container.Seconds(), "ratio")
}
