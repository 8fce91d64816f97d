package admin

import (
	"context"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

var checksumPageLimit = store.Limit{Entries: 4096, Bytes: 4 << 20}

func (s *Service) handleChecksum(_ context.Context, args checksumArgs) (rangeChecksum, error) {
	entries, through, err := s.server.Store().Scan(args.Arc, checksumPageLimit)
	checksum := rangeChecksum{Through: through, KeyCount: int64(len(entries))}
	for _, e := range entries {
		valueHash := xxhash.Sum64(e.Value)
		// The sum is independent of order. The key hash is made odd, so that the multiplication loses no bits.
		checksum.Sum += (xxhash.Sum64String(e.Key) | 1) * (valueHash + 3*e.Version.Epoch<<32 + 5*e.Version.Counter + 7*uint64(e.Expires))
		if args.ListKeys {
			checksum.Keys = append(checksum.Keys, keyState{[]byte(e.Key), fmt.Sprintf("version %v (hash %016x, expiry %d)", e.Version, valueHash, e.Expires)})
		}
	}
	return checksum, err
}

// forEachChecksum calls visit for each page of holder's copy of args.Arc, and stops at the first error.
func forEachChecksum(ctx context.Context, network rpc.Network, holder keyspace.PeerID, args checksumArgs, visit func(page keyspace.Arc, checksum rangeChecksum) error) error {
	for {
		checksum, err := checksumMethod.Call(ctx, network, holder, args)
		if err != nil {
			return err
		}
		if err := visit(keyspace.Arc{From: args.Arc.From, To: checksum.Through}, checksum); err != nil {
			return err
		}
		if checksum.Through == args.Arc.To {
			return nil
		}
		args.Arc.From = checksum.Through
	}
}
