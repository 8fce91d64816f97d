package resp

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	pool "github.com/libp2p/go-buffer-pool"

	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/node"
)

// A protocolError is malformed input after which the start of the next request is unknown.
type protocolError string

func (e protocolError) Error() string { return "ERR Protocol error: " + string(e) }

// A reader parses requests in place. Its buffer grows with the bytes received, never with the sizes that a
// client declares.
type reader struct {
	source io.Reader
	// These are the methods of connMemory.
	reserve    func(extraBytes int) error
	tryReserve func(extraBytes int) bool
	// beforeRead runs before each read from source. After it, all arguments that readRequest has returned are
	// invalid.
	beforeRead  func() error
	authPending bool // the client has not authenticated

	buf           []byte
	start         int // offset of the request being parsed
	pos           int
	estimatedSize int  // estimated size of the whole request
	reservedSize  int  // size up to which buf may grow without another reservation
	mustShrink    bool // buf is larger than the connection should keep
	spans         []span
	args          [][]byte     // of all requests since the last read
	skipping      bool         // the request is too large, and is being discarded
	skipped       *commandSpec // command of the discarded request, or nil if unknown
}

// Approximate bytes for each argument of an array, and for each byte of an inline command.
const argSlotBytes, inlineExpansion = 48, 16

// computeSize returns the memory that the reader holds or has reserved, including the ring's copies of its values.
func (r *reader) computeSize() int {
	return admission.CopyFactor*r.reservedSize + max(cap(r.spans), cap(r.args))*argSlotBytes
}

func (r *reader) hasLargeBuffer() bool { return r.reservedSize > bufferSize }

// A span holds offsets from the start of the request, because the buffer may be reallocated.
type span struct{ from, to int }

// readRequest returns a request with at least one argument. The reader remains usable after errTooLarge.
func (r *reader) readRequest() (args [][]byte, err error) {
	for len(args) == 0 && err == nil {
		r.start, r.spans, r.skipping = r.pos, r.spans[:0], false
		var line []byte
		line, err = r.readLine()
		if err != nil {
			break
		}
		if len(line) > 0 && line[0] == '*' {
			args, err = r.readArray(line[1:])
		} else if err = r.reserve(inlineExpansion * len(line)); err == nil {
			args, err = splitInline(line)
		}
	}
	return args, err
}

func (r *reader) readArray(header []byte) ([][]byte, error) {
	count, ok := parseInt(header)
	switch {
	case !ok || count > maxArgs:
		return nil, protocolError("invalid multibulk length")
	case r.authPending && count > maxUnauthenticatedArgs:
		return nil, protocolError("unauthenticated multibulk length")
	}
	for ; count > 0; count-- {
		if err := r.readBulk(count == 1); err != nil {
			return nil, err
		}
	}
	if r.skipping {
		return nil, errTooLarge
	}
	first, request := len(r.args), r.buf[r.start:]
	for _, s := range r.spans {
		r.args = append(r.args, request[s.from:s.to:s.to])
	}
	return r.args[first:], nil
}

func (r *reader) readBulk(last bool) error {
	size, err := r.readBulkSize()
	if err != nil {
		return err
	}
	if !r.skipping && (size > node.MaxValueSize || r.pos-r.start+size > maxRequestBytes) {
		r.skipped = lookupCommand(r.commandName())
		r.skipping, r.spans = true, nil
	}
	r.estimatedSize = r.pos - r.start + size
	if !last && (size <= bufferSize || !matchesKeyword(r.commandName(), "set")) { // only options follow the value of a SET
		r.estimatedSize += r.estimatedSize / 2
	}
	for len(r.buf)-r.pos < size+2 {
		if r.skipping {
			skipped := min(size, len(r.buf)-r.pos)
			r.pos, size = r.pos+skipped, size-skipped
		}
		if err := r.fill(); err != nil {
			return err
		}
	}
	if !r.skipping {
		r.spans = append(r.spans, span{r.pos - r.start, r.pos - r.start + size})
	}
	r.pos += size + 2
	if r.buf[r.pos-2] != '\r' || r.buf[r.pos-1] != '\n' {
		return protocolError("invalid CRLF in request")
	}
	return nil
}

// isEmpty reports whether no part of a request is buffered.
func (r *reader) isEmpty() bool { return r.start == len(r.buf) }

// commandName returns the first argument of the current request, or nil if it is not buffered.
func (r *reader) commandName() []byte {
	if len(r.spans) == 0 || r.skipping {
		return nil
	}
	return r.buf[r.start:][r.spans[0].from:r.spans[0].to]
}

func (r *reader) readBulkSize() (int, error) {
	line, err := r.readLine()
	if err != nil {
		return 0, err
	}
	if len(line) == 0 || line[0] != '$' {
		return 0, protocolError(fmt.Sprintf("expected '$', got '%.1s'", line))
	}
	switch size, ok := parseInt(line[1:]); {
	case !ok || size < 0 || size > maxSkippedBytes:
		return 0, protocolError("invalid bulk length")
	case r.authPending && size > maxUnauthenticatedArgBytes:
		return 0, protocolError("unauthenticated bulk length")
	default:
		return int(size), nil
	}
}

func (r *reader) readLine() ([]byte, error) {
	for searched := 0; ; {
		rest := r.buf[r.pos:min(len(r.buf), r.pos+maxLineBytes)]
		if i := bytes.IndexByte(rest[searched:], '\n'); i >= 0 {
			end := searched + i
			r.pos += end + 1
			if end > 0 && rest[end-1] == '\r' {
				end--
			}
			return rest[:end], nil
		}
		searched = len(rest)
		if searched == maxLineBytes {
			return nil, protocolError("too big inline request")
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
}

// fill reads at least one more byte.
func (r *reader) fill() error {
	for {
		if err := r.beforeRead(); err != nil {
			return err
		}
		if err := r.ensureCapacity(); err != nil {
			return err
		}
		// Limit read-ahead, or the next request would keep a large buffer allocated.
		n, err := io.ReadAtLeast(r.source, r.buf[len(r.buf):min(cap(r.buf), len(r.buf)+maxRetainedBytes/2)], 1)
		r.buf = r.buf[:len(r.buf)+n]
		if !errors.Is(err, errReadIdle) {
			return err
		}
	}
}

func (r *reader) ensureCapacity() error {
	if r.skipping {
		r.start = r.pos
	}
	clear(r.args)
	r.args = r.args[:0]
	pending := r.buf[r.start:]
	mustShrink := r.mustShrink && len(pending) < bufferSize && r.computeSize() > 3*bufferSize
	r.mustShrink = false
	switch {
	case cap(r.buf) == 0, mustShrink, r.reservedSize > maxRetainedBytes && r.start > 0:
		r.reallocate(pending, max(bufferSize, len(pending)+1))
		r.args, r.spans, r.reservedSize = nil, append([]span(nil), r.spans...), cap(r.buf)
	case len(pending) == cap(r.buf):
		// Reserve for the whole request at once, so as to hold little while waiting.
		if len(pending) >= r.reservedSize {
			size := min(max(r.estimatedSize, len(pending)), maxRequestBytes) + maxLineBytes
			if err := r.reserve(admission.CopyFactor * (size - r.reservedSize)); err != nil {
				return err
			}
			r.reservedSize = size
		}
		r.reallocate(pending, min(growthFactor*len(pending), r.reservedSize))
	case len(r.buf) == cap(r.buf) && cap(r.buf) < maxRetainedBytes && r.tryReserve(admission.CopyFactor*cap(r.buf)):
		// The last read filled the buffer. Larger reads give larger batches.
		r.reallocate(pending, 2*cap(r.buf))
		r.reservedSize = max(r.reservedSize, cap(r.buf))
	case r.start > 0:
		r.buf = append(r.buf[:0], pending...)
	}
	r.start, r.pos = 0, r.pos-r.start
	return r.reserve(0) // spans has grown
}

// reallocate moves pending to a buffer of at least size bytes. Buffers are pooled, because each large
// value needs one briefly. The pool rounds sizes up to a power of two, and keeps buffers for two GC cycles,
// which would waste too much on the largest.
func (r *reader) reallocate(pending []byte, size int) {
	old := r.buf
	if size <= maxPooledBytes {
		r.buf = pool.Get(size)[:len(pending)]
	} else {
		r.buf = make([]byte, len(pending), size)
	}
	copy(r.buf, pending)
	if cap(old) <= maxPooledBytes {
		pool.Put(old)
	}
}
