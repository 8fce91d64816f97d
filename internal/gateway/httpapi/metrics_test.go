package httpapi

import (
	"os"
	"regexp"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

// An alert on a metric that is not exported is valid, but never fires.
func TestAlertsAndDocsNameOnlyMetricsThatAPeerExports(t *testing.T) {
	registry := prometheus.NewRegistry()
	r := nodetest.NewRing(t, 0)
	peer := r.StartPeer(node.Config{Metrics: registry})
	// One metric has a series for each missing peer only.
	r.StartPeer(node.Config{})
	r.WaitUntilSettled()
	r.StopLastPeer(nodetest.Crash)
	r.WaitUntilMissing(peer, 1)
	registry.MustRegister(admission.NewController(admission.Config{}))
	scraped := startServer(t, peer, Config{Metrics: registry}).ExpectStatus(200, "GET /metrics", "").Body

	for _, path := range []string{"../../../deploy/alerts.yaml", "../../../docs/operations.md"} {
		names := regexp.MustCompile(`\brondo_\w+`).FindAllString(string(testutil.Must(os.ReadFile(path))(t)), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metrics", path)
		}
		for _, name := range names {
			// Docs use a histogram's family name, and rules use its series names.
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(scraped) {
				t.Errorf("%s names %s, which a peer does not export", path, name)
			}
		}
	}
}
