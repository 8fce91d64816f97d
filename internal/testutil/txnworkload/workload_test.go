package txnworkload

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/gateway/resp"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/gatewaytest"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

// runWorkload runs until the clients have used up a list group.
func runWorkload(t *testing.T, transports ...Transport) (*Workload, Result, error) {
	ctx := testutil.NewContext(t)
	w := testutil.Must(Start(ctx, Config{Transports: transports, Timeout: testutil.Timeout}))(t)
	testutil.WaitUntilTrue(t, "enough transactions", func() bool {
		isIdle := slices.ContainsFunc(w.StatsByClient(), func(stats Stats) bool { return stats.Committed == 0 })
		return w.listTxnCount.Load() > txnsPerGroup && !isIdle || w.Violation() != nil
	})
	result, err := w.Finish(ctx)
	return w, result, err
}

func TestCorrectPeerPassesThroughEveryTransport(t *testing.T) {
	peer := nodetest.StartPeer(t)
	server := resp.NewServer(peer, resp.Config{Password: "secret"})
	address := gatewaytest.Serve(t, server, gatewaytest.Listen(t))
	w, result, err := runWorkload(t, NewTxnTransport(peer), NewBatchTransport(peer), NewRedisTransport(address, "secret"))
	if err != nil || result.TransferCount == 0 || result.AuditCount < 2 {
		t.Errorf("got %+v, %v", result, err)
	}
	for _, stats := range w.StatsByClient() {
		testutil.AssertEqual(t, "the number of errors", stats.Unavailable+stats.Unknown, 0)
	}
}

func TestPlantedViolationsAreDetected(t *testing.T) {
	transport := NewTxnTransport(nodetest.StartPeer(t))
	for name, test := range map[string]struct {
		faultyKind  StepKind // a transaction of two steps that ends with this kind is faulty
		stepCount   int      // that it runs
		reportedErr error
		expected    string
	}{
		"partial transfer": {StepAdd, 1, nil, "the total is"},
		"lost append":      {StepAppend, 1, nil, "not strictly serializable"},
		"false rejection":  {StepAppend, 2, node.ErrUnavailable, "reported no change"},
	} {
		_, _, err := runWorkload(t, func(ctx context.Context, steps []Step) error {
			if len(steps) != 2 || steps[1].Kind != test.faultyKind {
				return transport(ctx, steps)
			}
			return cmp.Or(transport(ctx, steps[:test.stepCount]), test.reportedErr)
		})
		if err == nil || !strings.Contains(err.Error(), test.expected) {
			t.Errorf("%s: got %v, expected %q", name, err, test.expected)
		}
	}
}
