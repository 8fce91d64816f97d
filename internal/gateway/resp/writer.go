package resp

import (
	"strconv"

	"github.com/rondo/rondo/internal/protocol/command"
)

const (
	minReplyBufferBytes = 4 << 10
	maxHeaderBytes      = len("$-9223372036854775808\r\n")
)

// A writer encodes replies.
type writer struct {
	buf   []byte
	resp3 bool
	// reserve is connMemory.reserve, or nil for no limit.
	reserve func(extraBytes int) error
	// err is the first error of reserve or of sending. A reply is then incomplete, so buf must not be sent.
	err error
}

// ensureCapacity reports whether size more bytes may be appended to buf.
func (w *writer) ensureCapacity(size int) bool { return size <= cap(w.buf)-len(w.buf) || w.grow(size) }

func (w *writer) grow(size int) bool {
	// The slack is for the trailing headers of a reply, and is bounded so that the largest reply fits
	// in a client's memory limit.
	capacity := len(w.buf) + size + minReplyBufferBytes + min(len(w.buf)/2, maxReplyBytes/8)
	if w.err == nil && w.reserve != nil {
		w.err = w.reserve(capacity - cap(w.buf))
	}
	if w.err == nil {
		w.buf = append(make([]byte, 0, capacity), w.buf...)
	}
	return w.err == nil
}

// writeEncoded writes replies that another writer has encoded.
func (w *writer) writeEncoded(replies []byte) {
	if w.ensureCapacity(len(replies)) {
		w.buf = append(w.buf, replies...)
	}
}

func (w *writer) writeHeader(kind byte, n int64) {
	if w.ensureCapacity(maxHeaderBytes) {
		w.buf = append(strconv.AppendInt(append(w.buf, kind), n, 10), '\r', '\n')
	}
}

func (w *writer) writeStatus(text string) {
	if w.ensureCapacity(len(text) + maxHeaderBytes) {
		w.buf = append(append(append(w.buf, '+'), text...), '\r', '\n')
	}
}

func (w *writer) writeOK()               { w.writeStatus("OK") }
func (w *writer) writeInteger(n int64)   { w.writeHeader(':', n) }
func (w *writer) writeArrayHeader(n int) { w.writeHeader('*', int64(n)) }

// writeBool writes 1 or 0.
func (w *writer) writeBool(set bool) {
	if set {
		w.writeInteger(1)
	} else {
		w.writeInteger(0)
	}
}

func (w *writer) writeBulk(value []byte)   { writeBlob(w, '$', value) }
func (w *writer) writeString(value string) { writeBlob(w, '$', value) }

func writeBlob[T string | []byte](w *writer, kind byte, value T) {
	if w.ensureCapacity(maxHeaderBytes + len(value) + 2) {
		w.writeHeader(kind, int64(len(value)))
		w.buf = append(append(w.buf, value...), '\r', '\n')
	}
}

// writeValue writes the value that a command has found, or null.
func (w *writer) writeValue(result *command.Result) {
	if result.Found {
		w.writeBulk(result.Value)
	} else {
		w.writeNull()
	}
}

func (w *writer) writeStrings(values ...string) {
	w.writeArrayHeader(len(values))
	for _, value := range values {
		w.writeString(value)
	}
}

func (w *writer) writeNull()      { w.writeNullOfKind('$') }
func (w *writer) writeNullArray() { w.writeNullOfKind('*') }

func (w *writer) writeNullOfKind(kind byte) {
	if w.resp3 {
		w.writeEncoded([]byte("_\r\n"))
	} else {
		w.writeHeader(kind, -1)
	}
}

// writeMapHeader begins a map of n pairs, which RESP2 encodes as a flat array.
func (w *writer) writeMapHeader(n int) {
	if w.resp3 {
		w.writeHeader('%', int64(n))
	} else {
		w.writeArrayHeader(2 * n)
	}
}

// writeVerbatim writes text that a terminal client shows without quoting.
func (w *writer) writeVerbatim(text string) {
	if !w.resp3 {
		w.writeString(text)
		return
	}
	writeBlob(w, '=', "txt:"+text)
}

func (w *writer) writeError(err error) {
	text := formatError(err)
	if !w.ensureCapacity(len(text) + maxHeaderBytes) {
		return
	}
	w.buf = append(w.buf, '-')
	for _, b := range []byte(text) {
		// An error may quote the request, so replace CR and LF to prevent reply injection.
		if b == '\r' || b == '\n' {
			b = ' '
		}
		w.buf = append(w.buf, b)
	}
	w.buf = append(w.buf, '\r', '\n')
}

// truncate discards what was written after offset, which is an earlier len(w.buf).
func (w *writer) truncate(offset int) { w.buf = w.buf[:offset] }
