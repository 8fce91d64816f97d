package dashboard

import (
	"context"
	"net/http"

	"github.com/rondo/rondo/internal/gateway/httpapi"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

// A Demo is a ring whose peers the dashboard may start and stop.
type Demo interface {
	Add(context.Context) error
	Load(context.Context) error
	Stop(context.Context, keyspace.PeerID) error
	Crash(context.Context, keyspace.PeerID) error
	Restart(context.Context, keyspace.PeerID) error
	// Down returns the peers that Restart accepts.
	Down() []keyspace.PeerID
}

func newDemoRoutes(demo Demo) []httpapi.Route {
	if demo == nil {
		return nil
	}
	newRoute := func(name string, action func(context.Context, keyspace.PeerID) error) httpapi.Route {
		handle := httpapi.WithRing(func(rc *httpapi.RequestContext, _ node.Node) error {
			peer, err := rc.ParsePeerParam()
			if err != nil {
				return err
			}
			if err := action(rc.StartTimeout(), peer); err != nil {
				return err
			}
			return rc.SendStatus(http.StatusNoContent)
		})
		return httpapi.Route{Method: "POST", Path: "/ui/demo/" + name, Params: []string{"peer", "timeout"}, Handle: handle}
	}
	return []httpapi.Route{
		newRoute("add", func(ctx context.Context, _ keyspace.PeerID) error { return demo.Add(ctx) }),
		newRoute("load", func(ctx context.Context, _ keyspace.PeerID) error { return demo.Load(ctx) }),
		newRoute("stop", demo.Stop),
		newRoute("crash", demo.Crash),
		newRoute("restart", demo.Restart),
	}
}
