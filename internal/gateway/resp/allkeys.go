package resp

import (
	"errors"
	"fmt"
	"time"

	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/node"
)

// forEachPage scans the whole ring for keys with prefix, and calls visit for each page.
func (c *conn) forEachPage(prefix string, visit func([]node.Item) error) error {
	if err := c.memory.hold(scanPageBytes); err != nil {
		return err
	}
	for page, err := range node.ScanPages(c.ctx, c.server.ring.Scan, &node.Query{Prefix: prefix}) {
		if err != nil {
			return err
		}
		if err := visit(page.Items); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) handleKeys(args [][]byte) error {
	pattern, err := parseGlob(args[1])
	if err != nil {
		return err
	}
	list := writer{reserve: c.memory.hold}
	count := 0
	err = c.forEachPage(pattern.literalPrefix(), func(items []node.Item) error {
		for _, key := range appendMatches(nil, items, pattern) {
			list.writeString(key)
			count++
		}
		if len(list.buf) > maxReplyBytes {
			return errReplyTooLarge
		}
		return list.err
	})
	if err == nil {
		c.out.writeArrayHeader(count)
		c.out.writeEncoded(list.buf)
	}
	return err
}

// A count is inexact while an arc changes its holders or has none. DBSIZE retries for longer than a failover takes.
const (
	countRetryInterval = 100 * time.Millisecond
	countRetryTimeout  = 3 * time.Second
)

func (c *conn) handleDBSize([][]byte) error {
	for deadline := time.Now().Add(countRetryTimeout); ; {
		ring, err := c.server.ring.Ring(c.ctx)
		if err != nil {
			return err
		}
		if ring.KeysExact {
			c.out.writeInteger(countDatabaseKeys(&ring, 0))
			return nil
		}
		if time.Now().After(deadline) || wake.Sleep(c.ctx, countRetryInterval) != nil {
			return fmt.Errorf("%w: some keys cannot be counted; rondo ring lists the missing peers", node.ErrUnavailable)
		}
	}
}

func countDatabaseKeys(ring *node.Ring, database int) int64 {
	if database < len(ring.DatabaseKeys) {
		return ring.DatabaseKeys[database]
	}
	return 0
}

func (c *conn) handleFlushAll(args [][]byte) error {
	if len(args) > 2 || len(args) == 2 && !matchesKeyword(args[1], "sync") && !matchesKeyword(args[1], "async") {
		return errSyntax
	}
	changed := false
	err := c.forEachPage("", func(items []node.Item) (err error) {
		ops := make([]node.Op, len(items))
		for i := range items {
			ops[i] = node.Op{Kind: node.OpDelete, Key: items[i].Key}
		}
		c.server.ring.Batch(c.ctx, ops)
		for i := range ops {
			failure := ops[i].Err
			changed = changed || failure == nil || errors.Is(failure, node.ErrOutcomeUnknown)
			if failure != nil && !errors.Is(failure, node.ErrNotFound) {
				err = failure
			}
		}
		return err
	})
	if err != nil && changed {
		return newPartialWriteError(err)
	}
	c.out.writeOK()
	return err
}
