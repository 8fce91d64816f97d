package replica

import "github.com/rondo/rondo/store"

// compareBuckets sends the owner the indexes of the buckets of chunk that differ on this learner.
func (f *Follower) compareBuckets(in *inboundStream, chunk *RangePayload) {
	response := &ScanResponse{StreamID: in.streamID, Record: in.appliedIndex}
	full := f.isFull(f.self)
	work := func(reader store.Reader) error {
		if full {
			usage, err := reader.Usage(chunk.Arc)
			if err != nil {
				return err
			}
			response.HeldBytes = usage.Bytes
		}
		entries, through, err := reader.Scan(chunk.Arc, store.Limit{Entries: 2 * maxChunkKeys, Bytes: 4 * maxChunkBytes, KeysOnly: true})
		unread := false
		for i, bucket := range chunk.Buckets {
			arc, n := chunk.bucketArc(i), 0
			for n < len(entries) && arc.Contains(entries[n].Point) {
				n++
			}
			unread = unread || through != chunk.Arc.To && arc.Contains(through)
			if unread || computeFingerprint(entries[:n]) != bucket.Fingerprint {
				response.Differing = append(response.Differing, i)
			}
			entries = entries[n:]
		}
		return err
	}
	f.loop.Disk.Sync(func() { f.loop.Disk.Read(work, func() { f.loop.Send(in.owner.Peer, response) }) })
}

// applySnapshotChunk leaves dirty flags set, because chunk may contain uncommitted writes.
func (f *Follower) applySnapshotChunk(chunk *RangePayload) {
	f.loop.Disk.Batch().Clear(chunk.Arc)
	for i := range chunk.Changes {
		f.storeChange(&chunk.Changes[i])
	}
	f.KeysCopied += int64(len(chunk.Changes))
}
