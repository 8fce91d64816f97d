package server

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/transport"
)

const (
	identityRecord = "identity"
	// Any neighbor knows the peer's latest address. Several are queried, because some may be down.
	duplicateCheckNeighborCount = 3
)

// An identity is the persistent state that identifies a peer across restarts.
type identity struct {
	key   []byte
	seq   int64    // of its contact record; increases with each start, even if the clock goes back
	addrs []string // announced at the last start
}

func (i *identity) Fields(c *codec.Coder) {
	c.Bytes(1, &i.key)
	c.Uint(2, &i.seq)
	c.Strings(3, &i.addrs)
}

// startTransport listens under the saved identity, and saves the updated identity.
func (s *Server) startTransport(id identity, membership peer.Membership) (err error) {
	if id.key == nil {
		id.key, err = transport.NewIdentity()
		if err != nil {
			return err
		}
	}
	id.seq = max(id.seq+1, time.Now().UnixMilli())
	config := transport.Config{Announce: s.config.Announce, Seq: id.seq, RingKey: s.config.RingKey, Host: s.config.Host, Logger: s.log}
	if config.Host == nil {
		config.Identity, config.Listen = id.key, s.config.Listen
	}
	t, err := transport.New(config)
	if err != nil {
		return apierror.WrapInvalid(err)
	}
	s.network = newNetwork(t, &s.mux, s.log)
	if err := membership.CheckIdentity(t.ID()); err != nil && !s.config.ReplaceIdentity {
		return apierror.Invalidf("%w; start it as before, with a Config.Host that has that peer's key (libp2p.Identity), or with none if it had none; "+
			"if the key is lost, set Config.ReplaceIdentity", err)
	}
	id.addrs = t.Addrs()
	var batch store.Batch
	batch.PutRecord(identityRecord, codec.Append(nil, &id))
	return s.store.Commit(&batch)
}

// checkNotRunning fails if another process answers as self, which last announced addrs. It dials
// under a temporary identity: under its own, the neighbors would switch from that process to this one.
func (s *Server) checkNotRunning(ctx context.Context, self keyspace.PeerID, addrs []string) error {
	contacts, err := loadContacts(s.store)
	if err != nil {
		return err
	}
	t, err := transport.New(transport.Config{RingKey: s.config.RingKey})
	if err != nil {
		return apierror.WrapInvalid(err)
	}
	var dials sync.WaitGroup
	client := newNetwork(t, nil, s.log)
	driver := newDriver(ctx, client, &dials, nil, discardNotifier{})
	t.Serve(client)
	query := bootstrap.DuplicateQuery{Peer: self, Incarnation: s.incarnation, Addresses: addrs}
	for _, contact := range contacts[:min(len(contacts), duplicateCheckNeighborCount)] {
		t.AddrBook().Learn(transport.Contact(contact))
		query.Neighbors = append(query.Neighbors, t.AddrBook().Addrs(contact.Peer)...)
	}

	defer func() {
		driver.stop()
		_ = client.close() // it has only the connections of this check
		dials.Wait()
	}()
	result := make(chan error, 1)
	driver.step(peer.FindDuplicate{Query: query, Done: func(err error) { result <- err }})
	select {
	case err := <-result:
		return apierror.WrapInvalid(err)
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", apierror.ErrUnavailable, context.Cause(ctx))
	}
}
