package main

import (
	"context"
	"errors"
	"net"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/cli/demo"
	"github.com/rondo/rondo/node"
)

// defaultDemoPeerCount is the smallest ring size that stays available after any two crashes.
const defaultDemoPeerCount = 5

var demoGatewayAddrs = gatewayAddrs{http: "127.0.0.1:7480", resp: "127.0.0.1:7479"}

// newDemoCommand's own flags read no environment variables, as those configure rondo start.
func newDemoCommand() *cli.Command {
	flags := []cli.Flag{
		&cli.IntFlag{Name: "peers", Value: defaultDemoPeerCount, Action: requirePositive[int]("peers"), Usage: "run `N` peers"},
		&cli.StringFlag{Name: "listen", Value: defaultPeer, Usage: "the first peer's `ADDR`; with another, the gateways default to free ports"},
	}
	flags = append(flags, newGatewayFlags(demoGatewayAddrs, func(string) cli.ValueSourceChain { return cli.EnvVars() })...)
	return &cli.Command{
		Name:        "demo",
		Usage:       "run a real local ring in one process, with the dashboard and a Redis port",
		Description: "The peers keep their data in a temporary directory, which Ctrl-C removes.",
		Flags:       append(flags, newLogLevelFlag(zerolog.WarnLevel)),
		Action:      runDemo,
	}
}

func runDemo(ctx context.Context, c *cli.Command) error {
	logger, logOutput, err := newLogger(c)
	if err != nil {
		return err
	}
	defer logOutput.flush()
	config := demo.Config{Peers: c.Int("peers"), Listen: c.String("listen"), Logger: logger}
	if config.Peers > demo.MaxPeers {
		return usageErrorf("--peers must be at most %d, not %d; rondo sim runs larger rings", demo.MaxPeers, config.Peers)
	}
	addrs := demoGatewayAddrs
	if config.Listen != defaultPeer { // so that a second demo needs only one flag
		addrs = gatewayAddrs{http: "127.0.0.1:0", resp: "127.0.0.1:0"}
	}
	ctx = cancelOnSignal(ctx)
	gateways, err := bindGateways(c, addrs, logger)
	if err != nil {
		return err
	}
	config.Metrics = gateways.metricsRegisterer()
	ring := demo.New(config)
	gateways.serve(ring)
	if err := ring.Start(ctx); err != nil {
		return errors.Join(ignoreIfCanceled(ctx, err), gateways.close())
	}
	gateways.attachPeer(ring.First())
	err = printReport(func(r *report) { describeDemo(r, ring.Running(), gateways, config.Listen) })
	if err == nil {
		select {
		case <-ctx.Done():
		case err = <-gateways.serveErrors:
		}
	}
	return errors.Join(err, gateways.close(), ring.Close())
}

func describeDemo(r *report, peers []node.Node, gateways *gateways, listen string) {
	r.writeHeading("A ring of %s is running", formatCount(len(peers), "peer"))
	for _, peer := range peers {
		r.writeLine("  %s", peer.Addrs()[0])
	}
	if gateways.httpListener != nil {
		r.writeHeading("Watch it, add peers and crash them")
		r.writeLine("  %s", gateways.httpURL())
	}
	r.writeHeading("Try these in another terminal")
	if listen != defaultPeer {
		r.writeLine("  export RONDO_PEER=%s", getDialAddr(peers[0]))
	}
	r.writeLine("  rondo put greeting hello")
	r.writeLine("  rondo get greeting --peer %s", getDialAddr(peers[len(peers)-1]))
	r.writeLine("  rondo lookup greeting")
	r.writeLine("  rondo ring")
	if gateways.httpListener != nil {
		r.writeLine("  curl %s/v1/keys/greeting", gateways.httpURL())
	}
	if gateways.respListener != nil {
		addr := gateways.respListener.Addr().(*net.TCPAddr)
		r.writeLine("  redis-cli -h %s -p %d get greeting", addr.IP, addr.Port)
	}
	r.writeHeading("Ctrl-C stops the ring and deletes its data")
}

// getDialAddr returns the peer's address without the optional /p2p/ suffix.
func getDialAddr(peer node.Node) string { return trimPeerID(peer.Addrs()[0]) }
