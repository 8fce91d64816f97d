package chord

import "github.com/rondo/rondo/keyspace"

// An outbox batches maintenance traffic into one message of each type per peer.
type outbox []*peerBatch

type peerBatch struct {
	to      keyspace.PeerID
	links   []Link
	reports []Report
}

func (o *outbox) batchFor(to keyspace.PeerID) *peerBatch {
	for _, p := range *o {
		if p.to == to {
			return p
		}
	}
	*o = append(*o, &peerBatch{to: to})
	return (*o)[len(*o)-1]
}

// addLink queues a Stabilize from n to its possible successor to.
func (o *outbox) addLink(n *node, to keyspace.Position) {
	p := o.batchFor(to.Peer)
	p.links = append(p.links, Link{From: n.point, To: to.Point})
}

// addReport queues n's predecessor and successors for its possible predecessor to.
func (o *outbox) addReport(n *node, to keyspace.Position) {
	p := o.batchFor(to.Peer)
	p.reports = append(p.reports, Report{
		From: to.Point, To: n.point,
		Predecessor: n.predecessor,
		Successors:  n.successors,
	})
}

// addGone queues a report that no position exists at link.To.
func (o *outbox) addGone(to keyspace.PeerID, link Link) {
	p := o.batchFor(to)
	p.reports = append(p.reports, Report{Link: link, Gone: true})
}

func (o outbox) send(env Env) {
	for _, p := range o {
		if p.to == "" || env.IsSuspected(p.to) {
			continue
		}
		if len(p.reports) > 0 {
			env.Send(p.to, &Neighbors{p.reports})
		}
		if len(p.links) > 0 {
			env.Send(p.to, &Stabilize{p.links})
		}
	}
}
