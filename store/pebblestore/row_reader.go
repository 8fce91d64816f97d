package pebblestore

import (
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/scan"
)

// A rowReader looks up single rows in one snapshot of the database. Lookups in ascending order
// reuse the iterator's position.
type rowReader struct {
	iter *pebble.Iterator
	key  []byte
}

// Most lookups of a growing store are for absent keys, so the largest level's filters are worth loading.
func newRowReader(db *pebble.DB) (*rowReader, error) {
	iter, err := db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	return &rowReader{iter: iter}, err
}

func withRowReader(db *pebble.DB, read func(*rowReader) error) error {
	r, err := newRowReader(db)
	if err != nil {
		return err
	}
	return r.closeAfter(read)
}

// withIterator calls read with an iterator and a rowReader over one snapshot of db.
func withIterator(db *pebble.DB, read func(*pebble.Iterator, *rowReader) error) error {
	return withRowReader(db, func(r *rowReader) error { return r.withIterator(read) })
}

func (r *rowReader) closeAfter(read func(*rowReader) error) error {
	return cmp.Or(read(r), r.iter.Close())
}

func (r *rowReader) withIterator(read func(*pebble.Iterator, *rowReader) error) error {
	iter, err := r.iter.Clone(pebble.CloneOptions{})
	if err != nil {
		return err
	}
	return cmp.Or(read(iter, r), iter.Close())
}

// readValue returns the value of the row with key, which is valid until the next lookup.
func (r *rowReader) readValue(key []byte) (value []byte, found bool, err error) {
	if !r.iter.SeekPrefixGE(key) { // a key is its own prefix
		return nil, false, r.iter.Error()
	}
	value, err = r.iter.ValueAndErr()
	return value, true, err
}

func (r *rowReader) readPart(e *store.Entry, part uint32) ([]byte, error) {
	r.key = appendPartKey(r.key[:0], e, part)
	value, _, err := r.readValue(r.key)
	return value, err
}

// readEntryRow fills in e as decodeEntryRow does, given its Point and Key.
func (r *rowReader) readEntryRow(e *store.Entry) (rowInfo, error) {
	r.key = appendEntryKey(r.key[:0], e.Point, e.Key)
	row, found, err := r.readValue(r.key)
	if !found || err != nil {
		return rowInfo{}, err
	}
	return decodeEntryRow(row, e)
}

// lookUp describes the stored entry of e.Key, without reading a blob file.
func (r *rowReader) lookUp(e *store.Entry) (rowInfo, error) {
	r.key = appendEntryKey(r.key[:0], e.Point, e.Key)
	if !r.iter.SeekPrefixGE(r.key) {
		return rowInfo{}, r.iter.Error()
	}
	return r.describeRow(r.iter, e)
}

// describeRow is lookUp for the row of e.Key at iter.
func (r *rowReader) describeRow(iter *pebble.Iterator, e *store.Entry) (rowInfo, error) {
	info, err := describeSize(iter)
	if err != nil || !info.isInBlob() {
		return info, err
	}
	expires, err := r.readPart(e, expiryPart)
	if len(expires) == 8 {
		info.expires = int64(binary.BigEndian.Uint64(expires))
	}
	return info, err
}

// describeSize describes the entry row at iter, but omits the expiry of a row in a blob file.
func describeSize(iter *pebble.Iterator) (rowInfo, error) {
	if len(iter.Key()) < entryKeyStart {
		return rowInfo{}, errMalformedRow
	}
	if value := iter.LazyValue(); value.Len() >= largeValue {
		return rowInfo{found: true, size: value.Len() - payloadStart}, nil
	}
	row, err := iter.ValueAndErr()
	if err != nil {
		return rowInfo{}, err
	}
	var e store.Entry
	return decodeEntryRow(row, &e)
}

// forEachEntryInfo describes each entry of spans to visit, which must not retain e.
func forEachEntryInfo(db *pebble.DB, spans []scan.Span, visit func(e *store.Entry, info rowInfo)) error {
	return withIterator(db, func(iter *pebble.Iterator, r *rowReader) error {
		var e store.Entry
		return forEachEntryRow(iter, spans, func() (err error) {
			if e, err = parseEntryKey(iter.Key()); err != nil {
				return err
			}
			info, err := r.describeRow(iter, &e)
			if err == nil {
				visit(&e, info)
			}
			return err
		})
	})
}

// errStopIteration is returned by a visitor to end forEachRow early. The caller filters it out.
var errStopIteration = errors.New("stop iteration")

func ignoreStopIteration(err error) error {
	if errors.Is(err, errStopIteration) {
		return nil
	}
	return err
}

// forEachRow positions iter at each key in [lower, upper) and calls visit, until visit returns an
// error.
func forEachRow(iter *pebble.Iterator, lower, upper []byte, visit func() error) error {
	iter.SetBounds(lower, upper)
	for iter.First(); iter.Valid(); iter.Next() {
		if err := visit(); err != nil {
			return err
		}
	}
	return iter.Error()
}

// forEachRowOfType calls visit with the key and value of each row of rowType.
func forEachRowOfType(db *pebble.DB, rowType byte, visit func(key, value []byte) error) error {
	return withIterator(db, func(iter *pebble.Iterator, _ *rowReader) error {
		return forEachRow(iter, []byte{rowType}, []byte{rowType + 1}, func() error {
			value, err := iter.ValueAndErr()
			if err != nil {
				return err
			}
			return visit(iter.Key(), value)
		})
	})
}
