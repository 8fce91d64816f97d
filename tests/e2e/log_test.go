//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
)

func TestPeerSurvivesHangup(t *testing.T) {
	r := newLoopbackRing(t)
	peer := r.growRing(1)[0]
	r.requireNoError(peer.Hangup())
	r.waitUntil(func() error {
		if !strings.Contains(peer.Log(), "ignoring SIGHUP") {
			return fmt.Errorf("%s has not logged the signal", peer.Name)
		}
		return nil
	})
	testutil.Must(r.dial(peer).Put(r.ctx, "k", nil))(t)
}

func TestPeerServesThroughFailoverWithUnwritableLog(t *testing.T) {
	for _, readerState := range []string{"stalled", "closed"} {
		t.Run(readerState, func(t *testing.T) {
			r := newLoopbackRing(t)
			reader, writer, err := os.Pipe()
			r.requireNoError(err)
			defer reader.Close()
			defer writer.Close()
			r.requireNoError(writer.SetWriteDeadline(time.Now().Add(time.Second)))
			if _, err := writer.Write(make([]byte, 4<<20)); !os.IsTimeout(err) {
				t.Fatalf("filling the pipe ended with %v, expected a timeout", err)
			}
			if readerState == "closed" {
				r.requireNoError(reader.Close())
			}
			peers, httpAddress := r.addWithSeedPeer(3, true), testutil.FreeAddress()
			peers[0].Stderr, peers[0].Flags = writer, []string{"--http", httpAddress}
			r.startPeers(peers...)
			r.waitForConvergence()
			r.requireNoError(peers[2].Kill())
			r.putRetryingFull(r.dial(peers[0]), makeContents(50, "value"))

			response, err := http.Get("http://" + httpAddress + "/metrics")
			r.requireNoError(err)
			defer response.Body.Close()
			hasDropped := regexp.MustCompile(`(?m)^rondo_log_lines_dropped_total [1-9]`).Match(testutil.Must(io.ReadAll(response.Body))(t))
			testutil.AssertEqual(t, "lines were dropped", hasDropped, readerState == "closed")
		})
	}
}
