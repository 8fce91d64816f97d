package admission

import (
	"io"
	"sync"
	"time"
)

// ProgressBytes is how much a client must transfer to end a stall.
const ProgressBytes = 256 << 10

// A Transfer measures a client's stall in one direction: the time spent blocked on its socket since it
// last transferred ProgressBytes. Time that the peer spends on a request does not count. Only I/O of a
// client that holds memory needs to pass through it.
type Transfer struct {
	mu             sync.Mutex
	blockedSince   time.Time // zero outside Read and Write
	blockedTime    time.Duration
	byteCount      int
	lastProgressAt time.Time
}

// ReadFromSocket calls source.Read once.
func (t *Transfer) ReadFromSocket(source io.Reader, p []byte) (int, error) {
	t.begin()
	n, err := source.Read(p)
	t.end(n)
	return n, err
}

// WriteToSocket writes p to destination, in parts of up to ProgressBytes.
func (t *Transfer) WriteToSocket(destination io.Writer, p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		t.begin()
		n, err = destination.Write(p[written:min(len(p), written+ProgressBytes)])
		t.end(n)
		written += n
	}
	return written, err
}

// Reset ends the stall. Call it when the client has nothing left to transfer.
func (t *Transfer) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.blockedTime, t.byteCount = 0, 0
}

func (t *Transfer) begin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.blockedSince = time.Now()
}

func (t *Transfer) end(byteCount int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.blockedTime += now.Sub(t.blockedSince)
	t.blockedSince = time.Time{}
	t.byteCount += byteCount
	if t.byteCount >= ProgressBytes {
		t.blockedTime, t.byteCount, t.lastProgressAt = 0, 0, now
	}
}

func (t *Transfer) measure() (stall, sinceProgress time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.blockedSince.IsZero() {
		stall = t.blockedTime + time.Since(t.blockedSince)
	}
	return stall, time.Since(t.lastProgressAt)
}

// measureStall does not hold it against a client that it sends nothing while it reads replies.
func (client *Client) measureStall() time.Duration {
	inStall, _ := client.In.measure()
	outStall, sinceOutProgress := client.Out.measure()
	return max(outStall, min(inStall, sinceOutProgress))
}
