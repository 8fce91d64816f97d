// Package wake provides non-blocking, coalescing notifications between goroutines.
package wake

// A Signal buffers notifications up to its capacity, and drops the rest.
type Signal chan struct{}

// New returns a Signal of capacity 1, which coalesces all pending notifications.
func New() Signal { return make(Signal, 1) }

// Notify sends a notification unless the buffer is full. It never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}
