package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/rondo/rondo/internal/textfile"
	"github.com/rondo/rondo/node"
)

const (
	// workerCount is the number of concurrent puts, enough for peers to batch their syncs.
	workerCount = 128
	// queueCapacity lets the reader run ahead of a worker that is briefly slow.
	queueCapacity = 16
	// maxPendingBytes bounds the keys and values that are read but not yet stored.
	maxPendingBytes = 4 * node.MaxValueSize
	// maxLineSize fits the largest item with every byte escaped as \u00XX.
	maxLineSize = 6*(node.MaxKeySize+node.MaxValueSize) + 1024
	// minOverwriteTTL is the time allowed for a put to reach the owner. A record with a
	// shorter TTL could expire in transit, and would then delete the key.
	minOverwriteTTL = node.DefaultTimeout
)

// A Result counts the records of an import.
type Result struct {
	Imported int64 `json:"imported"`
	// Skipped records had expired, or were about to while their key existed.
	Skipped int64 `json:"skipped,omitzero"`
}

// Import puts every unexpired record of r into the ring. The last record for a key wins.
// An invalid line returns node.ErrInvalid, with exactly the preceding lines stored.
// A partial export is stored too, and then returns ErrIncomplete.
// size is the length of r in bytes, for progress, or zero if unknown.
func Import(ctx context.Context, ring node.Node, r io.Reader, size int64, options Options) (Result, error) {
	im := &importer{ring: ring, options: options, size: size, memoryQuota: semaphore.NewWeighted(maxPendingBytes)}
	writers, ctx := errgroup.WithContext(ctx)
	im.clocks = newOwnerClocks(ctx, ring, options)
	for i := range im.queues {
		im.queues[i] = make(chan pendingPut, queueCapacity)
		writers.Go(func() error { return im.runWorker(ctx, im.queues[i]) })
	}
	// The reader runs outside the errgroup, so that an invalid line cancels no earlier put.
	readErr := im.readLines(ctx, r)
	for _, queue := range im.queues {
		close(queue)
	}
	if err := writers.Wait(); err != nil {
		return im.result, err
	}
	return im.result, readErr
}

// An importer partitions lines over worker queues by key hash. Each worker stores one
// line at a time, which preserves the order of the lines of each key.
type importer struct {
	ring        node.Node
	options     Options
	clocks      *ownerClocks
	size        int64
	queues      [workerCount]chan pendingPut
	memoryQuota *semaphore.Weighted

	mu             sync.Mutex
	result         Result
	processedBytes int64 // bytes of the lines that are stored or skipped
}

type pendingPut struct {
	item       node.Item
	lineNumber int
	lineSize   int
}

func (p pendingPut) sizeBytes() int64 { return int64(len(p.item.Key) + len(p.item.Value)) }

func (im *importer) readLines(ctx context.Context, r io.Reader) error {
	seed := maphash.MakeSeed()
	var markers markerCounter
	for line, err := range textfile.Lines(r, maxLineSize) {
		if errors.Is(err, textfile.ErrLineTooLong) || errors.Is(err, textfile.ErrNotText) || errors.Is(err, textfile.ErrMalformedUTF16) {
			return newInvalidLineError(line, err)
		} else if err != nil {
			return fmt.Errorf("line %d: %w", line.Number, err)
		}
		item, marker, err := parseLine(line.Text)
		if err != nil {
			return newInvalidLineError(line, err)
		}
		markers.add(marker)
		put := pendingPut{item, line.Number, len(line.Text) + len("\n")}
		if err := im.memoryQuota.Acquire(ctx, put.sizeBytes()); err != nil {
			return err
		}
		select {
		case im.queues[maphash.String(seed, item.Key)%workerCount] <- put:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return markers.check()
}

func newInvalidLineError(line textfile.Line, cause error) error {
	return fmt.Errorf("line %d: %w: %w", line.Number, node.ErrInvalid, cause)
}

func (im *importer) runWorker(ctx context.Context, queue <-chan pendingPut) error {
	for put := range queue {
		stored, err := im.storeItem(ctx, put.item)
		if err != nil {
			return fmt.Errorf("line %d: %w", put.lineNumber, err)
		}
		im.memoryQuota.Release(put.sizeBytes())
		im.countRecord(put, stored)
	}
	return nil
}

// storeItem reports whether it stored the item. A put with a past expiry is a delete,
// so it skips an item that could reach an existing key after it has expired.
func (im *importer) storeItem(ctx context.Context, item node.Item) (bool, error) {
	options := []node.WriteOption{node.ExpiresAt(item.Expires)}
	timeout := cmp.Or(im.options.Timeout, node.DefaultTimeout)
	if !item.Expires.IsZero() {
		switch ttl, err := im.clocks.computeTTL(ctx, item); {
		case err != nil || ttl <= 0:
			return false, err
		case ttl < minOverwriteTTL:
			options = append(options, node.IfAbsent())
		default:
			timeout = min(timeout, ttl)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err := im.ring.Put(ctx, item.Key, item.Value, options...)
	if errors.Is(err, node.ErrConditionFailed) {
		return false, nil
	}
	return err == nil, err
}

func (im *importer) countRecord(put pendingPut, stored bool) {
	im.mu.Lock()
	defer im.mu.Unlock()
	if stored {
		im.result.Imported++
	} else {
		im.result.Skipped++
	}
	im.processedBytes += int64(put.lineSize)
	var done float64
	if im.size > 0 {
		done = min(1, float64(im.processedBytes)/float64(im.size))
	}
	im.options.reportProgress(im.result.Imported, done)
}
