package workload

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/rondo/rondo/internal/history"
)

// verifierCount is enough to hide the round trips of a slow network.
const verifierCount = 64

// A writeOnceLog holds the outcomes of puts to keys that are never overwritten. At one byte
// each, all can be kept, so a write is detected as lost even long after it was acknowledged.
type writeOnceLog struct {
	mu       sync.Mutex
	outcomes []history.Outcome
}

func (w *Workload) formatWriteOnceKey(i int) string { return w.prefix + "once/" + strconv.Itoa(i) }

func (c *client) putWriteOnceKey() {
	l := &c.writeOnceLog
	l.mu.Lock()
	i := len(l.outcomes)
	l.outcomes = append(l.outcomes, history.Unknown)
	l.mu.Unlock()

	op := history.Op{Key: c.formatWriteOnceKey(i), Kind: history.Put, Value: strconv.Itoa(i)}
	c.performAndCount(&op)
	l.mu.Lock()
	l.outcomes[i] = op.Outcome
	l.mu.Unlock()
}

// verifyWriteOnceKeys checks that every acknowledged write exists, and that no rejected one does.
func (w *Workload) verifyWriteOnceKeys(ctx context.Context) (written, lost int, err error) {
	var missing atomic.Int64
	var readers errgroup.Group
	readers.SetLimit(verifierCount)
	for i, outcome := range w.writeOnceLog.outcomes {
		if outcome == history.OK {
			written++
		}
		readers.Go(func() error {
			got, err := w.readWithRetry(ctx, w.formatWriteOnceKey(i))
			switch {
			case err != nil:
				return err
			case outcome == history.OK && got.Value != strconv.Itoa(i):
				missing.Add(1)
				return fmt.Errorf("the acknowledged write to %q is lost: %v", got.Key, got)
			case outcome == history.Unavailable && got.Outcome != history.NotFound:
				return fmt.Errorf("the rejected write to %q was applied: %v", got.Key, got)
			default:
				return nil
			}
		})
	}
	err = readers.Wait()
	return written, int(missing.Load()), err
}
