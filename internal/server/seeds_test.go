package server_test

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

func listHostPorts(peers []node.Node) (addresses []string) {
	for _, peer := range peers {
		parts := strings.Split(peer.Addrs()[0], "/") // /ip4/HOST/tcp/PORT/…
		addresses = append(addresses, parts[2]+":"+parts[4])
	}
	return addresses
}

func startRoundRobin(t *testing.T, backends ...string) []string {
	return []string{testutil.StartLoadBalancer(t, func(index int) string { return backends[index%len(backends)] })}
}

func dialAddresses(r *nodetest.Ring, addresses []string) node.Node {
	r.Helper()
	client := testutil.Must(node.Dial(r.Ctx, node.DialConfig{Peers: addresses}))(r)
	r.Cleanup(func() { r.AssertNoError(client.Close()) })
	return client
}

func TestClientsAndJoinersUseALoadBalancer(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 3)
	live, dead, hung := listHostPorts(r.Peers), testutil.FreeAddress(), ""
	random := rand.New(rand.NewPCG(1, 0))
	for name, addresses := range map[string][]string{
		"round robin":   startRoundRobin(t, live...),
		"random":        {testutil.StartLoadBalancer(t, func(int) string { return live[random.IntN(len(live))] })},
		"dead backends": startRoundRobin(t, dead, dead, live[0], dead, live[1]),
	} {
		for range 5 {
			r.PutValue(dialAddresses(r, addresses), name, "value")
		}
		r.StartPeer(node.Config{Bootstrap: addresses})
	}
	r.AssertValue(dialAddresses(r, startRoundRobin(t, hung, live[0])), "random", "value")
	r.WaitUntilSettled()
}

func TestClientFailsOverBehindALoadBalancer(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 3)
	live := listHostPorts(r.Peers)
	client := dialAddresses(r, startRoundRobin(t, live[2], live[2], live[0]))
	first := r.GetStatus(client).Peer
	r.StopLastPeer(nodetest.Crash)
	if r.GetStatus(client).Peer == first {
		t.Error("the crashed peer responded")
	}
}

func TestNoRingIsFoundedThroughALoadBalancer(t *testing.T) {
	t.Parallel()
	r, own := nodetest.NewRing(t, 0), testutil.FreeAddress()
	addresses := startRoundRobin(t, own)
	ctx, cancel := context.WithTimeout(r.Ctx, bootstrap.ListenPeriod+time.Second)
	defer cancel()
	config := node.Config{Listen: []string{own}, Bootstrap: addresses}
	_, err := node.Start(ctx, r.CompleteConfig(config))
	if err == nil || !strings.Contains(err.Error(), "load balancer") {
		t.Fatalf("Start = %v, expected an error that names the load balancer", err)
	}
	config.Announce = addresses // a published port
	r.StartPeer(config)
}
