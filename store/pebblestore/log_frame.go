package pebblestore

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// A log is a series of frames, one for each batch. Numbers are big-endian.
//
//	frame:  salted checksum of the rest | size of the changes | changes
//	change: kind | point | size of the key | size of the row | key | row
//
// A row is an entry's header and value. For ChangeClear, the point is arc.From and the row's value is
// arc.To. For ChangePatch, the offset follows the row's value.
const (
	checksumSize     = 4
	frameHeaderSize  = checksumSize + 8
	offsetSize       = 4
	changeHeaderSize = 1 + pointSize + 4 + 4
)

var errMalformedFrame = errors.New("malformed batch in the write-ahead log")

func appendFrame(buf []byte, salt uint32, b *store.Batch) []byte {
	size := 0
	for i := range b.Changes() {
		size += changeHeaderSize + len(b.Changes()[i].Entry.Key) + headerSize + len(b.Changes()[i].Entry.Value)
	}
	start := len(buf)
	buf = slices.Grow(buf, frameHeaderSize+size)[:start+frameHeaderSize]
	for i := range b.Changes() {
		buf = appendChange(buf, &b.Changes()[i])
	}
	frame := buf[start:]
	binary.BigEndian.PutUint64(frame[checksumSize:], uint64(len(frame)-frameHeaderSize))
	binary.BigEndian.PutUint32(frame, crc32.Update(salt, castagnoli, frame[checksumSize:]))
	return buf
}

func appendChange(buf []byte, c *store.Change) []byte {
	e := &c.Entry
	if c.Kind == store.ChangeClear {
		e = &store.Entry{Point: c.Arc.From, Value: c.Arc.To[:]}
	}
	buf = append(append(buf, byte(c.Kind)), e.Point[:]...)
	buf = binary.BigEndian.AppendUint32(buf, uint32(len(e.Key)))
	if c.Kind == store.ChangePatch {
		buf = binary.BigEndian.AppendUint32(buf, uint32(headerSize+len(e.Value)+offsetSize))
		return binary.BigEndian.AppendUint32(append(appendHeader(append(buf, e.Key...), e), e.Value...), c.Offset)
	}
	buf = binary.BigEndian.AppendUint32(buf, uint32(headerSize+len(e.Value)))
	return append(appendHeader(append(buf, e.Key...), e), e.Value...)
}

// readFrames calls apply for each frame from at, and stops at the first truncated or corrupt one.
// The registry verifies that such a frame was never synced. apply must not retain the batch.
func readFrames(file vfs.File, salt uint32, at logOffset, apply func(*store.Batch, logOffset) error) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	in := bufio.NewReaderSize(io.NewSectionReader(file, at.offset, info.Size()), zeroFillSize)
	var b store.Batch
	var frame []byte
	for at.offset+frameHeaderSize <= info.Size() {
		header, err := in.Peek(frameHeaderSize)
		if err != nil {
			return err
		}
		size := binary.BigEndian.Uint64(header[checksumSize:])
		if size > uint64(info.Size()-at.offset-frameHeaderSize) {
			break
		}
		frame = slices.Grow(frame[:0], frameHeaderSize+int(size))[:frameHeaderSize+size]
		if _, err := io.ReadFull(in, frame); err != nil {
			return err
		}
		if binary.BigEndian.Uint32(frame) != crc32.Update(salt, castagnoli, frame[checksumSize:]) {
			break
		}
		b.Reset()
		at.offset += int64(len(frame))
		if err := runSteps(func() error { return decodeBatch(frame[frameHeaderSize:], &b) }, func() error { return apply(&b, at) }); err != nil {
			return err
		}
	}
	return nil
}

// decodeBatch appends the changes encoded in data to b. Entry values alias data.
func decodeBatch(data []byte, b *store.Batch) error {
	for len(data) >= changeHeaderSize {
		kind, e := store.ChangeKind(data[0]), store.Entry{Point: keyspace.Point(data[1:])}
		keySize, rowSize := uint64(binary.BigEndian.Uint32(data[1+pointSize:])), uint64(binary.BigEndian.Uint32(data[1+pointSize+4:]))
		data = data[changeHeaderSize:]
		if keySize+rowSize > uint64(len(data)) {
			return errMalformedFrame
		}
		if err := decodeHeaderAndValue(data[keySize:][:rowSize], &e); err != nil {
			return err
		}
		e.Key, data = string(data[:keySize]), data[keySize+rowSize:]
		switch {
		case kind == store.ChangePut:
			b.Put(e)
		case kind == store.ChangePatch && len(e.Value) >= offsetSize:
			offset := binary.BigEndian.Uint32(e.Value[len(e.Value)-offsetSize:])
			e.Value = e.Value[:len(e.Value)-offsetSize]
			b.Patch(e, int(offset))
		case kind == store.ChangeDelete:
			b.Delete(e.Point, e.Key)
		case kind == store.ChangeClear && len(e.Value) == pointSize:
			b.Clear(keyspace.Arc{From: e.Point, To: keyspace.Point(e.Value)})
		case kind == store.ChangePutRecord:
			b.PutRecord(e.Key, slices.Clone(e.Value)) // the store retains record data
		case kind == store.ChangeDeleteRecord:
			b.DeleteRecord(e.Key)
		default:
			return errMalformedFrame
		}
	}
	if len(data) > 0 {
		return errMalformedFrame
	}
	return nil
}
