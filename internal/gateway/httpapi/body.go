package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/node"
)

const (
	// The first initialBodyBytes of a body need no charge, so a client that declares a large body and
	// sends nothing holds no memory.
	initialBodyBytes = 16 << 10
	// reportBytes is reserved to build a response that is not one key's: a listing, a report or a file.
	reportBytes = 3 * maxPageBytes
)

var errValueTooLarge = fmt.Errorf("the value is %w: the limit is 16 MiB", node.ErrTooLarge)

// reserve waits until extraBytes more than rc.usedBytes are reserved, for at most the request's timeout.
func (rc *RequestContext) reserve(extraBytes int) error {
	if rc.conn.client.TryReserve(rc.usedBytes + extraBytes) {
		return nil
	}
	return rc.conn.client.Reserve(rc.r.Context(), rc.usedBytes+extraBytes, cmp.Or(rc.timeout, node.DefaultTimeout))
}

func newIncompleteBodyError(cause error) error {
	return NewInvalidError("nothing was changed, because the request body is incomplete: %v", cause)
}

// rejectContentEncoding returns a 415 with reason if the body is encoded.
func (rc *RequestContext) rejectContentEncoding(reason string) error {
	for _, encoding := range rc.r.Header.Values("Content-Encoding") {
		if encoding != "" && !strings.EqualFold(encoding, "identity") {
			rc.w.Header().Set("Accept-Encoding", "identity")
			return newAPIError(http.StatusUnsupportedMediaType, "invalid", "Content-Encoding is %q, but %s; omit the header", encoding, reason)
		}
	}
	return nil
}

// readValue reads the request body, with memory reserved for the ring's copy too.
func (rc *RequestContext) readValue() ([]byte, error) {
	declaredSize := rc.r.ContentLength // negative if unknown
	if declaredSize > node.MaxValueSize {
		return nil, errValueTooLarge
	}
	body := http.MaxBytesReader(rc.w, rc.r.Body, node.MaxValueSize)
	var value []byte
	for {
		if len(value) == cap(value) {
			capacity := computeBodyCapacity(len(value), int(declaredSize))
			if err := rc.reserve(admission.CopyFactor * capacity); err != nil {
				return nil, err
			}
			value = append(make([]byte, 0, capacity), value...)
		}
		n, err := rc.readBody(body, value[len(value):cap(value)])
		value = value[:len(value)+n]
		switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
		case tooLarge:
			return nil, errValueTooLarge
		case errors.Is(err, io.EOF):
			return value, nil
		case err != nil:
			return nil, newIncompleteBodyError(err)
		}
	}
}

// computeBodyCapacity returns the size of the next buffer. One extra byte lets a read report the end of the body.
func computeBodyCapacity(receivedSize, declaredSize int) int {
	switch {
	case declaredSize < 0:
		return min(max(initialBodyBytes, 2*(receivedSize-1)), node.MaxValueSize) + 1
	case receivedSize == 0:
		return min(declaredSize, initialBodyBytes) + 1
	default:
		return declaredSize + 1
	}
}

func (rc *RequestContext) readBody(body io.Reader, p []byte) (int, error) {
	if !rc.conn.client.IsCharged() {
		return body.Read(p)
	}
	// A read of a chunked body fills p, which would hide the client's progress.
	return rc.conn.client.In.ReadFromSocket(body, p[:min(len(p), admission.ProgressBytes)])
}
