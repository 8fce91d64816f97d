package pebblestore

import (
	"encoding/binary"
	"slices"

	"github.com/rondo/rondo/store"
)

// A value larger than maxWholeValue is stored in chunks, so that a patch rewrites only those that
// it touches. A missing or short chunk reads as zeros. The value's last bytes, its tail, may be in the
// entry row instead, so that small appends rewrite a chunk only once per maxTailSize bytes.
const (
	maxWholeValue = 32 << 10 // also the limit of the write buffer, where a larger copy costs more than it saves
	chunkSize     = 32 << 10
	maxTailSize   = 2 << 10 // keeps the entry row out of blob files
)

func (r *rowInfo) countChunks() uint32 {
	if !r.chunked {
		return 0
	}
	return uint32((r.size + chunkSize - 1) / chunkSize)
}

// readChunks replaces e.Value, which is the tail, with the whole value.
func (r *rowReader) readChunks(e *store.Entry, info rowInfo) error {
	value := make([]byte, info.size)
	copy(value[info.size-len(e.Value):], e.Value)
	e.Value = value
	for part := range info.countChunks() {
		chunk, err := r.readPart(e, part)
		if err != nil {
			return err
		}
		copy(value[part*chunkSize:], chunk)
	}
	return nil
}

func (w *rowWriter) putChunks(e *store.Entry) {
	w.putChunkedEntryRow(e, len(e.Value), nil)
	for start := 0; start < len(e.Value); start += chunkSize {
		w.set(w.buildPartKey(e, uint32(start/chunkSize)), e.Value[start:min(start+chunkSize, len(e.Value))])
	}
}

func (w *rowWriter) putChunkedEntryRow(e *store.Entry, size int, tail []byte) {
	row := w.batch.SetDeferred(entryKeyStart+len(e.Key), payloadStart+4+len(tail))
	appendEntryKey(row.Key[:0], e.Point, e.Key)
	_ = append(binary.BigEndian.AppendUint32(appendHeader(append(row.Value[:0], layoutChunked), e), uint32(size)), tail...)
	_ = row.Finish()
}

// patchChunks applies patch to the chunked entry that old and tail describe.
func (w *rowWriter) patchChunks(r *rowReader, patch *store.Entry, offset int, old rowInfo, tail []byte) error {
	next, tailStart := old, old.size-len(tail)
	next.expires = patch.Expires
	if len(patch.Value) > 0 {
		next.size = max(old.size, offset+len(patch.Value))
		if offset >= tailStart && next.size-tailStart <= maxTailSize {
			tail = overwrite(tail, offset-tailStart, patch.Value)
		} else {
			if err := w.rewriteChunks(r, patch, extent{tailStart, tail}, extent{offset, patch.Value}); err != nil {
				return err
			}
			tail = nil
		}
	}
	w.putChunkedEntryRow(patch, next.size, tail)
	w.updateDependentRows(patch, old, next)
	return nil
}

// An extent is a part of a value.
type extent struct {
	offset int
	data   []byte
}

// rewriteChunks writes extents, in order, over the chunks of e.Key.
func (w *rowWriter) rewriteChunks(r *rowReader, e *store.Entry, extents ...extent) error {
	chunks := map[uint32][]byte{}
	for _, x := range extents {
		for len(x.data) > 0 {
			part, start := uint32(x.offset/chunkSize), x.offset%chunkSize
			if _, loaded := chunks[part]; !loaded {
				stored, err := r.readPart(e, part)
				if err != nil {
					return err
				}
				chunks[part] = slices.Clone(stored)
				w.store.garbageBytes += int64(len(stored))
			}
			size := min(len(x.data), chunkSize-start)
			chunks[part] = overwrite(chunks[part], start, x.data[:size])
			x = extent{x.offset + size, x.data[size:]}
		}
	}
	for part, chunk := range chunks {
		w.set(w.buildPartKey(e, part), chunk)
	}
	return nil
}

// overwrite copies data into buffer at offset, after extending buffer with zeros as needed.
func overwrite(buffer []byte, offset int, data []byte) []byte {
	buffer = append(buffer, make([]byte, max(0, offset+len(data)-len(buffer)))...)
	copy(buffer[offset:], data)
	return buffer
}
