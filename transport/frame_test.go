package transport

import (
	"bytes"
	"encoding/binary"
	"io"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
)

// A recordingReader records the largest buffer passed to Read.
type recordingReader struct {
	io.Reader
	largest int
}

func (r *recordingReader) Read(buf []byte) (int, error) {
	r.largest = max(r.largest, len(buf))
	return r.Reader.Read(buf)
}

func TestLengthHeaderIsNotTrusted(t *testing.T) {
	for declaredSize, expected := range map[uint32]error{MaxFrame: io.ErrUnexpectedEOF, MaxFrame + 1: errFrameTooLarge} {
		r := &recordingReader{Reader: bytes.NewReader(binary.BigEndian.AppendUint32(nil, declaredSize))}
		_, err := readFrame(r, MaxFrame)
		expectError(t, err, expected, "")
		if r.largest > firstAllocation {
			t.Errorf("a length header of %d bytes allocated %d", declaredSize, r.largest)
		}
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x02hi\x00\x00\x00\x00\x00\x00\x00\x09cut"))
	f.Fuzz(func(t *testing.T, input []byte) {
		var rewritten bytes.Buffer
		for r := bytes.NewReader(input); ; {
			frame, err := readFrame(r, MaxFrame)
			if err != nil {
				if !bytes.HasPrefix(input, rewritten.Bytes()) || isStreamEOF(err) != (rewritten.Len() == len(input)) {
					t.Fatalf("read %x, then %v", rewritten.Bytes(), err)
				}
				return
			}
			testutil.RequireNoError(t, writeBytes(&rewritten, frame))
		}
	})
}
