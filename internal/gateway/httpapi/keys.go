package httpapi

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/rondo/rondo/internal/cli/backup"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

// A page of keys ends when it reaches either limit.
const (
	maxPageSize  = 1000
	maxPageBytes = 1 << 20
)

func getKey(rc *RequestContext, ring node.Node) error {
	stale, err := rc.ParseParam("stale", false, "true or false", strconv.ParseBool)
	if err != nil {
		return err
	}
	op := node.Op{Kind: node.OpGet, Key: rc.key, Borrow: true}
	if stale {
		op.Kind = node.OpGetStale
	}
	item, err := rc.conn.client.ReadValue(rc.StartTimeout(), ring, op, rc.usedBytes, rc.reserve)
	if err != nil {
		return err
	}
	header := rc.w.Header()
	header.Set("ETag", formatEntityTag(item.Version))
	if !item.Expires.IsZero() {
		header.Set("Rondo-Expires", item.Expires.UTC().Format(time.RFC3339Nano))
	}
	if tags := rc.parseEntityTags("If-Match"); tags != nil && !anyMatches(tags, item.Version, false) {
		return node.ErrConditionFailed
	}
	if anyMatches(rc.parseEntityTags("If-None-Match"), item.Version, true) {
		return rc.SendStatus(http.StatusNotModified)
	}
	// A browser must download the value and never render it.
	header.Set("Content-Disposition", "attachment")
	return rc.send("application/octet-stream", item.Value)
}

func putKey(rc *RequestContext, ring node.Node) error {
	options, err := rc.parseWriteOptions()
	if err != nil {
		return err
	}
	if rc.r.Header.Get("Content-Range") != "" {
		return NewInvalidError("a value is stored whole, so Content-Range cannot be used")
	}
	if err := rc.rejectContentEncoding("a value is stored as sent, without its encoding"); err != nil {
		return err
	}
	value, err := rc.readValue()
	if err != nil {
		return err
	}
	version, err := ring.Put(rc.StartTimeout(), rc.key, value, options...)
	if err != nil {
		return err
	}
	rc.w.Header().Set("ETag", formatEntityTag(version))
	return rc.SendStatus(http.StatusNoContent)
}

func deleteKey(rc *RequestContext, ring node.Node) error {
	options, err := rc.parseWriteOptions()
	if err != nil {
		return err
	}
	if err := ring.Delete(rc.StartTimeout(), rc.key, options...); err != nil {
		return err
	}
	return rc.SendStatus(http.StatusNoContent)
}

func incrementKey(rc *RequestContext, ring node.Node) error {
	options, err := rc.parseWriteOptions()
	if err != nil {
		return err
	}
	by, err := rc.ParseParam("by", 1, "a 64-bit integer", func(text string) (int64, error) {
		return strconv.ParseInt(text, 10, 64)
	})
	if err != nil {
		return err
	}
	if rc.r.ContentLength != 0 {
		return NewInvalidError("an increment takes no body; give the amount as ?by=N")
	}
	sum, err := ring.Increment(rc.StartTimeout(), rc.key, by, options...)
	if err != nil {
		return err
	}
	return rc.SendJSON(map[string]int64{"value": sum})
}

func (rc *RequestContext) parseWriteOptions() ([]node.WriteOption, error) {
	ttl, err := rc.ParseParam("ttl", 0, "a duration above zero, such as 30s", WithRange(time.ParseDuration, 1, math.MaxInt64))
	if err != nil {
		return nil, err
	}
	options, err := rc.parseConditions()
	if ttl != 0 {
		options = append(options, node.WithTTL(ttl))
	}
	return options, err
}

type keyPage struct {
	Keys []backup.Key    `json:"keys"`
	Next *keyspace.Point `json:"next,omitzero"`
}

func listKeys(rc *RequestContext, ring node.Node) (err error) {
	query := node.Query{Prefix: rc.Query.Get("prefix")}
	query.Limit, err = rc.ParseParam("limit", maxPageSize, "from 1 to 1000", WithRange(strconv.Atoi, 1, maxPageSize))
	if err != nil {
		return err
	}
	if cursor := rc.Query.Get("cursor"); cursor != "" && query.Cursor.UnmarshalText([]byte(cursor)) != nil {
		return NewInvalidError("cursor must be the next field of an earlier page, not %q", cursor)
	}
	ctx, listing := rc.StartTimeout(), keyPage{Keys: []backup.Key{}}
	// A Scan page ends at an arc boundary, so merge pages, or a small ring would need many requests for a few
	// keys. Stop at half the timeout, to leave time for the last Scan.
	deadline, _ := ctx.Deadline()
	softDeadline := time.Now().Add(time.Until(deadline) / 2)
	sizeBytes := 0
	for page, err := range node.ScanPages(ctx, ring.Scan, &query) {
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			listing.Keys = append(listing.Keys, backup.NewKey(item.Key))
			sizeBytes += len(item.Key)
		}
		query.Limit -= len(page.Items)
		if !page.Done && (query.Limit <= 0 || sizeBytes >= maxPageBytes || time.Now().After(softDeadline)) {
			listing.Next = new(page.Next)
			break
		}
	}
	return rc.SendJSON(listing)
}
