package resp

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

const (
	// A cursor is the high bits of a point, so it is valid on every peer and across membership changes. A
	// JavaScript number represents 53 bits exactly.
	cursorBits = 53

	defaultScanCount = 10
	maxScanCount     = 1024
	// A page ends at an arc boundary, and may be empty. One SCAN reads up to this many pages.
	maxScanPages = 64
	// It reads no further page once it has seen maxScanBytes of keys.
	maxScanBytes = 256 << 10
)

func pointToCursor(p keyspace.Point) uint64 {
	return binary.BigEndian.Uint64(p[:]) >> (64 - cursorBits)
}

func cursorToPoint(cursor uint64) (p keyspace.Point) {
	binary.BigEndian.PutUint64(p[:], cursor<<(64-cursorBits))
	return p
}

type scanOptions struct {
	pattern   glob
	count     int
	otherType bool
}

func parseScan(args [][]byte) (o scanOptions, err error) {
	o = scanOptions{pattern: "*", count: defaultScanCount}
	for ; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) == 1:
			return o, errSyntax
		case matchesKeyword(args[0], "match"):
			o.pattern, err = parseGlob(args[1])
		case matchesKeyword(args[0], "count"):
			n, ok := parseInt(args[1])
			o.count = int(min(n, maxScanCount))
			if !ok {
				err = errNotInteger
			} else if n < 1 {
				err = errSyntax
			}
		case matchesKeyword(args[0], "type"):
			o.otherType = slices.Contains([]string{"list", "set", "zset", "hash", "stream"}, toLower(args[1]))
			if !o.otherType && !matchesKeyword(args[1], "string") {
				err = errorf("ERR unknown type name '%.128s'", args[1])
			}
		default:
			err = errSyntax
		}
	}
	return o, err
}

func (c *conn) handleScan(args [][]byte) error {
	cursor, err := strconv.ParseUint(string(args[1]), 10, cursorBits)
	if err != nil {
		return replyError("ERR invalid cursor")
	}
	options, err := parseScan(args[2:])
	if err != nil {
		return err
	}
	keys, next, err := c.scanFrom(cursor, options)
	if err != nil {
		return err
	}
	c.out.writeArrayHeader(2)
	c.out.writeString(strconv.FormatUint(next, 10))
	c.out.writeStrings(keys...)
	return nil
}

func (c *conn) scanFrom(cursor uint64, o scanOptions) (keys []string, next uint64, err error) {
	if o.otherType {
		return nil, 0, nil
	}
	if err := c.memory.hold(maxScanBytes + scanPageBytes); err != nil {
		return nil, 0, err
	}
	query := node.Query{Prefix: o.pattern.literalPrefix(), Cursor: cursorToPoint(cursor), Limit: o.count + 1}
	pageCount, keyCount, keyBytes := 0, 0, 0
	for page, err := range node.ScanPages(c.ctx, c.server.ring.Scan, &query) {
		if err != nil {
			return nil, 0, err
		}
		keys = appendMatches(keys, page.Items, o.pattern)
		if page.Done {
			return keys, 0, nil
		}
		next = pointToCursor(page.Next)
		pageCount++
		keyCount += len(page.Items)
		for i := range page.Items {
			keyBytes += len(page.Items[i].Key)
		}
		// An unchanged cursor would make the client repeat this call forever.
		if (pageCount >= maxScanPages || keyCount > o.count || keyBytes > maxScanBytes) && next != cursor {
			break
		}
	}
	// The cursor is rounded down, so the next call returns these keys. Omit them here.
	for len(keys) > 0 && pointToCursor(keyspace.PointOf(keys[len(keys)-1])) == next {
		keys = keys[:len(keys)-1]
	}
	return keys, next, nil
}

func appendMatches(keys []string, items []node.Item, pattern glob) []string {
	for i := range items {
		if pattern.matches(items[i].Key) {
			keys = append(keys, items[i].Key)
		}
	}
	return keys
}
