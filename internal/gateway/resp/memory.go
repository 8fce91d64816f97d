package resp

import (
	"errors"
	"os"
	"time"

	"github.com/rondo/rondo/internal/gateway/admission"
	"github.com/rondo/rondo/internal/kv"
)

const (
	// Approximate sizes of a step in a batch's slices, and of its request and reply in the ring.
	stepSlotBytes, stepCallBytes = 256, 768
	// scanPageBytes covers the keys of a page, which the ring limits to about 1 MiB, and its items.
	scanPageBytes = 3 << 19
	// A connection that receives nothing for bufferIdleTimeout frees the buffers that it keeps for reuse.
	bufferIdleTimeout = 100 * time.Millisecond
)

// errReadIdle makes the reader call beforeRead again.
var errReadIdle = errors.New("no input within bufferIdleTimeout")

// A connMemory keeps a connection's reservation at or above its usage. The reader, the writer, the
// sender and the MULTI queue are counted automatically. A command on keys reads values after
// reserveSteps, and calls hold for any other large allocation.
type connMemory struct {
	conn   *conn
	client *admission.Client

	queuedBytes  int // of the MULTI queue, until its EXEC has finished
	commandBytes int // of the running command
	valueBytes   int // of the running steps
}

func (m *connMemory) computeUsage() int {
	c := m.conn
	return c.in.computeSize() + cap(c.out.buf) + int(c.sender.retainedBytes.Load()) + cap(c.batch.steps)*stepSlotBytes +
		len(c.name) + len(c.library) + len(c.libVersion) + m.queuedBytes + m.commandBytes + m.valueBytes
}

func (m *connMemory) tryReserve(extraBytes int) bool {
	return m.client.TryReserve(m.computeUsage() + extraBytes)
}

// reserve waits until extraBytes more than the current usage are reserved. They stay so until the next trim.
func (m *connMemory) reserve(extraBytes int) error {
	if m.tryReserve(extraBytes) {
		return nil
	}
	if m.client.ExceedsLimit(m.computeUsage() + extraBytes) {
		m.conn.sender.waitUntilDrained()
	}
	return m.client.Reserve(m.conn.ctx, m.computeUsage()+extraBytes, m.conn.server.limits.stallTimeout)
}

// hold reserves sizeBytes until the running command ends.
func (m *connMemory) hold(sizeBytes int) error {
	err := m.reserve(sizeBytes)
	if err == nil {
		m.commandBytes += sizeBytes
	}
	return err
}

func (m *connMemory) finishCommand() { m.commandBytes, m.queuedBytes = 0, m.conn.tx.size() }

func (m *connMemory) trim() {
	if m.client.IsCharged() {
		m.client.Shrink(m.computeUsage())
	}
}

// reserveValues is kv.Options.Reserve.
func (m *connMemory) reserveValues(sizeBytes int) error {
	err := m.reserve(admission.CopyFactor * sizeBytes)
	if err == nil {
		m.valueBytes += admission.CopyFactor * sizeBytes
	}
	return err
}

// reserveSteps sets valueBytes for running stepCount steps, of which readCount return a value, and returns the
// kv.Options.KeyLimit that fits it. expectedSize is the likely size of the largest value.
func (m *connMemory) reserveSteps(stepCount, readCount, expectedSize int) (keyLimit int, err error) {
	m.valueBytes = 0
	callBytes, size := stepCount*stepCallBytes, 1
	// A value over the limit costs another round trip, so allow for larger ones while memory is plentiful.
	const sizePerRead, maxDefaultSize, maxWaitingSize = 8 << 10, 64 << 10, 1 << 20
	usedBytes, copyCount := m.computeUsage()+callBytes, admission.CopyFactor*readCount
	if readCount > 0 {
		size = min(max(4*expectedSize, min(readCount*sizePerRead, maxDefaultSize)), maxBatchBytes/readCount)
	}
	if !m.client.TryReserve(usedBytes + copyCount*size) {
		size = min(2*expectedSize, maxWaitingSize/max(readCount, 1))
		if err := m.reserve(callBytes + copyCount*size); err != nil {
			return 0, err
		}
		if readCount > 0 {
			size = max(size, (m.client.ReservedBytes()-usedBytes)/copyCount)
		}
	}
	m.valueBytes = callBytes + copyCount*size
	return max(size, 1), nil
}

// countResults sets valueBytes to the values of steps, which have run.
func (m *connMemory) countResults(steps []kv.Step) (largestSize int) {
	m.valueBytes = 0
	for i := range steps {
		size := len(steps[i].Result.Value)
		m.valueBytes, largestSize = m.valueBytes+size, max(largestSize, size)
	}
	return largestSize
}

// freeBuffers frees the buffers that the connection keeps for reuse. They must be empty.
func (m *connMemory) freeBuffers() {
	c := m.conn
	c.in.mustShrink = true
	c.out.buf, c.batch.steps, c.batch.replies = nil, nil, nil
	c.sender.freeRecycledBuffer()
}

// Read reads from the socket, after all replies have been passed to the sender.
func (m *connMemory) Read(p []byte) (n int, err error) {
	c := m.conn
	m.trim()
	if !m.client.IsCharged() {
		return c.socket.Read(p)
	}
	if c.in.authPending { // the deadline is in use
		return m.client.In.ReadFromSocket(c.socket, p)
	}
	// The deadline also lets the next call release the memory that the sender has freed since.
	_ = c.socket.SetReadDeadline(time.Now().Add(bufferIdleTimeout))
	if c.in.isEmpty() && m.queuedBytes == 0 && (c.out.buf != nil || c.in.hasLargeBuffer() || c.sender.retainedBytes.Load() > 0) {
		m.client.In.Reset() // the client owes no input, and the memory is about to be freed
		n, err = c.socket.Read(p)
	} else {
		n, err = m.client.In.ReadFromSocket(c.socket, p)
	}
	_ = c.socket.SetReadDeadline(time.Time{})
	if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) {
		m.freeBuffers()
		return 0, errReadIdle
	}
	return n, err
}
