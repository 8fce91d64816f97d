package backup

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

// Export writes every key that starts with prefix to w, and returns the key count.
// It is not a snapshot: a key that changes concurrently has its old or new value.
// Only a complete export ends with a record that has the total.
func Export(ctx context.Context, ring node.Node, w io.Writer, prefix string, options Options) (int64, error) {
	out := bufio.NewWriter(w)
	encoder := NewEncoder(out)
	var pending *markedRecord // written once it is known whether it is the last
	keys, err := ScanPages(ctx, ring, node.Query{Prefix: prefix, Values: true}, options, func(items []node.Item) error {
		for _, item := range items {
			if pending != nil {
				if err := encoder.Encode(pending); err != nil {
					return err
				}
			}
			pending = &markedRecord{Record: NewRecord(item), More: true}
		}
		return out.Flush()
	})
	if pending != nil {
		if err == nil {
			pending.exportMarker = exportMarker{Total: uint64(keys)}
		}
		err = cmp.Or(err, encoder.Encode(pending), out.Flush())
	}
	if err != nil {
		return keys, fmt.Errorf("the export is incomplete, and must not be used as a backup: %w", err)
	}
	return keys, nil
}

// ScanPages scans query to the end of the ring, calls visit with each page's items,
// and returns the item count. It stops at the first arc that it cannot read.
// Unlike Node.Items, it applies the timeout per page, and reports progress.
func ScanPages(ctx context.Context, ring node.Node, query node.Query, options Options, visit func([]node.Item) error) (int64, error) {
	scanWithTimeout := func(ctx context.Context, query node.Query) (node.Page, error) {
		ctx, cancel := options.withRequestTimeout(ctx)
		defer cancel()
		return ring.Scan(ctx, query)
	}
	var keys int64
	for page, err := range node.ScanPages(ctx, scanWithTimeout, &query) {
		if err != nil {
			return keys, fmt.Errorf("cannot read the keys from point %s on: %w", query.Cursor, err)
		}
		if err := visit(page.Items); err != nil {
			return keys, err
		}
		keys += int64(len(page.Items))
		if !page.Done {
			options.reportProgress(keys, keyspace.Arc{To: page.Next}.Share())
		}
	}
	options.reportProgress(keys, 1)
	return keys, nil
}
