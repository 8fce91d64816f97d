package server

import (
	"errors"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/locator"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/view"
)

// Notify implements peer.Driver.
func (s *Server) Notify(notification eventloop.Notification) {
	switch notification := notification.(type) {
	case peer.Started:
		s.onStarted(notification)
	case peer.JoinFailed:
		s.joined <- apierror.WrapInvalid(notification.Err)
	case peer.Halted:
		if s.peer == nil {
			s.joined <- notification.Err
		} else {
			s.shutdownAsync(notification.Err)
		}
	case view.Changed:
		s.viewChanged.Notify()
	case locator.LookupFinished:
		if s.metrics != nil {
			s.metrics.ObserveLookup(notification.Hops)
		}
	}
}

func (s *Server) onStarted(started peer.Started) {
	p := s.driver.core.Peer()
	s.peer, s.contactsRevision = p, 0
	s.network.setBinding(&ringBinding{ring: p.RingInfo(), storeID: p.Membership.Store, driver: s.driver, onFrame: s.saveContactsIfChanged})
	s.viewChanged.Notify()
	event := s.log.Info().Str("ring", p.RingInfo().Name()).Stringer("peer", s.network.ID())
	if started.Founded {
		event.Msg("founded a new, empty ring")
	} else {
		event.Msg("joining the ring")
	}
	if !started.Reset {
		s.joined <- nil
		return
	}
	// A cloned data directory that started while the original was unreachable also looks rolled back.
	s.background.Go(func() {
		if err := s.checkNotRunning(s.running, s.network.ID(), s.savedIdentity.addrs); errors.Is(err, apierror.ErrInvalid) {
			s.shutdownAsync(err)
		}
	})
}
