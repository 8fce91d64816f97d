package httpapi

import (
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

func lookUpKey(rc *RequestContext, ring node.Node) error {
	return rc.sendResult(ring.Lookup(rc.StartTimeout(), rc.key))
}

func getRing(rc *RequestContext, ring node.Node) error {
	return rc.sendResult(ring.Ring(rc.StartTimeout()))
}

func getStatus(rc *RequestContext, ring node.Node) error {
	peer, err := rc.ParsePeerParam()
	switch {
	case err != nil:
		return err
	case peer == "":
		return rc.sendResult(ring.Status(rc.StartTimeout()))
	default:
		return rc.sendResult(ring.StatusOf(rc.StartTimeout(), peer))
	}
}

// ParsePeerParam returns the peer query parameter, or the empty ID if it is absent.
func (rc *RequestContext) ParsePeerParam() (keyspace.PeerID, error) {
	return rc.ParseParam("peer", "", "a peer ID", func(text string) (id keyspace.PeerID, err error) {
		err = id.UnmarshalText([]byte(text))
		return id, err
	})
}

func (rc *RequestContext) sendResult(value any, err error) error {
	if err != nil {
		return err
	}
	return rc.SendJSON(value)
}
