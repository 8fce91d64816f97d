package admin

import (
	"context"
	"slices"
	"sync"

	"github.com/rondo/rondo/internal/protocol/convergence"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// countRingKeys returns the number of keys in each database, and whether a holder has counted every arc.
//
// In a settled ring the owners' arcs partition the ring. Otherwise an owner may be down, or two peers may
// have counted one arc, so each arc is counted again by one live holder.
func (s *Service) countRingKeys(ctx context.Context, crawl *crawlResult, settled bool) (keys store.KeyCounts, exact bool) {
	keys = store.KeyCounts{}
	if settled {
		for _, info := range crawl.peers {
			keys.AddAll(info.DatabaseKeysOwned)
		}
		return keys, true
	}
	var arcs []arcCount
	state := convergence.States(crawl.reports)
	for arc, v := range convergence.LatestViews(crawl.reports).All() {
		count := arcCount{arc: arc}
		if v != nil {
			count.holders = view.PeerIDs(view.PlanInput{View: v, State: state}.LiveHolders())
		}
		arcs = append(arcs, count)
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	for holderIndex := range s.server.RingInfo().Copies {
		s.queryHolders(ctx, crawl, arcs, holderIndex)
	}
	for _, count := range arcs {
		keys.AddAll(count.Keys)
	}
	return keys, !slices.ContainsFunc(arcs, func(count arcCount) bool { return !count.Complete })
}

type arcCount struct {
	keyCount
	arc     keyspace.Arc
	holders []keyspace.PeerID
}

// queryHolders asks the holder at holderIndex for the count of each of arcs that has no complete one yet.
func (s *Service) queryHolders(ctx context.Context, crawl *crawlResult, arcs []arcCount, holderIndex int) {
	byHolder := map[keyspace.PeerID][]*arcCount{}
	for i := range arcs {
		if count := &arcs[i]; !count.Complete && holderIndex < len(count.holders) {
			holder := count.holders[holderIndex]
			byHolder[holder] = append(byHolder[holder], count)
		}
	}
	var calls sync.WaitGroup
	slots := make(chan struct{}, crawlConcurrency)
	for holder, pending := range byHolder {
		slots <- struct{}{}
		calls.Go(func() {
			defer func() { <-slots }()
			var request []keyspace.Arc
			for _, count := range pending {
				request = append(request, count.arc)
			}
			counts, err := countMethod.call(ctx, s, route{holder, crawl.relays[holder]}, request)
			if err != nil || len(counts) != len(pending) {
				return // the next holder is asked
			}
			for i, count := range counts {
				if count.Complete || count.Keys.SumDatabases() > pending[i].Keys.SumDatabases() {
					pending[i].keyCount = count
				}
			}
		})
	}
	calls.Wait()
}

func (s *Service) handleCount(ctx context.Context, arcs []keyspace.Arc) ([]keyCount, error) {
	s.server.AwaitIntents(ctx)
	counts := make([]keyCount, len(arcs))
	for i, arc := range arcs {
		wasHolder := s.isHolderOf(arc)
		keys, err := countLiveKeys(s.server.Store(), arc)
		if err != nil {
			return nil, err
		}
		counts[i] = keyCount{Keys: keys, Complete: wasHolder && s.isHolderOf(arc)}
	}
	return counts, nil
}

func (s *Service) isHolderOf(arc keyspace.Arc) (isHolder bool) {
	s.server.ReadState(func(p *peer.Peer) {
		for _, v := range p.Table.Local().In(arc) {
			isHolder = v.IsHolder(p.Table.Self)
			if !isHolder {
				return
			}
		}
	})
	return isHolder
}
