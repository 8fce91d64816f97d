package server

import (
	"time"

	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/wake"
)

const (
	// Free space is checked at spaceCheckInterval while the store is full or receives writes.
	spaceCheckInterval = 250 * time.Millisecond
	// An idle store is checked less often: only other processes can fill the disk.
	idleSpaceCheckInterval = 5 * time.Second
)

// watchFreeSpace polls a store on disk. For a memory store, see inlineStorage.Commit.
func (s *Server) watchFreeSpace() {
	for range wake.Every(s.running, spaceCheckInterval) {
		full := s.store.Full()
		if full != s.storeFull {
			s.storeFull = full
			s.driver.step(peer.DiskSpace{Full: full})
		}
		if !full {
			select {
			case <-s.written:
			case <-time.After(idleSpaceCheckInterval):
			case <-s.running.Done():
			}
		}
	}
}
