package transport

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

// MaxFrame is the maximum size in bytes of a frame, a request or a response.
const MaxFrame = 64 << 20

const (
	frameHeaderSize = 4
	// A reader trusts the length header up to firstAllocation bytes, which fits any ordinary batch.
	// Beyond that, it allocates at most growthFactor times the bytes received.
	firstAllocation = 2 * batchSize
	growthFactor    = 4
)

var errFrameTooLarge = errors.New("frame too large")

// frameBuffers is shared by all writers, so that an idle one holds no buffer.
var frameBuffers = sync.Pool{New: func() any { return new([]byte) }}

// writeFrame sends the payload that encode appends, in one Write. estimate is its approximate size
// in bytes.
func writeFrame(w io.Writer, estimate int, encode func(buf []byte) []byte) error {
	buf := frameBuffers.Get().(*[]byte)
	defer frameBuffers.Put(buf)
	*buf = encode(slices.Grow((*buf)[:0], frameHeaderSize+min(estimate, MaxFrame))[:frameHeaderSize])
	size := uint64(len(*buf) - frameHeaderSize)
	if err := checkFrameSize(size, MaxFrame); err != nil {
		return err
	}
	binary.BigEndian.PutUint32(*buf, uint32(size))
	_, err := w.Write(*buf)
	return err
}

func writeBytes(w io.Writer, payload []byte) error {
	return writeFrame(w, len(payload), func(buf []byte) []byte { return append(buf, payload...) })
}

// readFrame returns the next payload in a new buffer. The error is io.EOF only if the input ends
// between frames.
func readFrame(r io.Reader, limit uint64) ([]byte, error) {
	var header [frameHeaderSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	declaredSize := binary.BigEndian.Uint32(header[:])
	if err := checkFrameSize(uint64(declaredSize), limit); err != nil {
		return nil, err
	}
	var payload []byte
	for size := int(declaredSize); len(payload) < size; {
		grown := make([]byte, min(size, max(firstAllocation, growthFactor*len(payload))))
		receivedBytes := copy(grown, payload)
		if _, err := io.ReadFull(r, grown[receivedBytes:]); errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
		payload = grown
	}
	return payload, nil
}

func checkFrameSize(size, limit uint64) error {
	if size > limit {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", errFrameTooLarge, size, limit)
	}
	return nil
}
