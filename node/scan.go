package node

import (
	"cmp"
	"context"
	"iter"

	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/keyspace"
)

// defaultPageKeys is the number of keys that Scan examines if Query.Limit is zero.
const defaultPageKeys = 1024

func (k *kvClient) Scan(ctx context.Context, query Query) (Page, error) {
	if err := server.CheckKeySize("prefix", query.Prefix); err != nil {
		return Page{}, err
	}
	from, ok := findFirstPoint(query.Arc, query.Cursor)
	if !ok {
		return Page{Done: true}, nil
	}
	batch := k.batches.NewBatch(1)
	defer batch.Release()
	batch.Add(&replica.Request{Op: replica.OpScan, Point: from, Key: query.Prefix, Limit: cmp.Or(query.Limit, defaultPageKeys), Values: query.Values}, 0)
	if err := batch.Run(ctx, getFailedPeerTimeout(ctx)); err != nil {
		return Page{}, err
	}
	_, reply := batch.Result(0)
	if err := newReplyError(reply, k.batches); err != nil {
		return Page{}, err
	}
	return newPage(reply, query.Arc), nil
}

func newPage(reply *replica.Reply, arc keyspace.Arc) Page {
	next, more := findFirstPoint(arc, reply.Through.Next())
	page := Page{Items: make([]Item, 0, len(reply.Entries)), Next: next, Done: !more || reply.Through == keyspace.LastPoint()}
	for i := range reply.Entries {
		if e := &reply.Entries[i]; arc.Contains(e.Point) {
			page.Items = append(page.Items, newItem(e, false))
		}
	}
	return page
}

// findFirstPoint returns the lowest point of arc that is not below p, if there is one.
func findFirstPoint(arc keyspace.Arc, p keyspace.Point) (keyspace.Point, bool) {
	if arc.Contains(p) {
		return p, true
	}
	return arc.First(), p.Compare(arc.First()) < 0
}

func (k *kvClient) Items(ctx context.Context, query Query) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for page, err := range ScanPages(ctx, k.Scan, new(query)) {
			if err != nil {
				yield(Item{}, err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

// ScanPages yields the pages that scan, such as Node.Scan, returns for query. It ends after the last page
// or the first error. It advances query.Cursor after each iteration, so that a caller can resume from
// there, and the loop body may change query.Limit.
func ScanPages(ctx context.Context, scan func(context.Context, Query) (Page, error), query *Query) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		for {
			page, err := scan(ctx, *query)
			if !yield(page, err) || err != nil || page.Done {
				return
			}
			query.Cursor = page.Next
		}
	}
}
