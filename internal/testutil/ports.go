package testutil

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
)

// This range lies below the ephemeral ports, so that no outgoing connection takes
// a peer's port while the peer is down.
const (
	firstPort = 10000
	portCount = 20000
)

var (
	portOffset     = rand.IntN(portCount) // avoids collisions between concurrent test processes
	triedPortCount atomic.Int32
)

// FreeAddress returns a loopback host:port that nothing listens on. Each call returns a different port.
func FreeAddress() (address string) {
	for range portCount {
		address = "127.0.0.1:" + strconv.Itoa(firstPort+(portOffset+int(triedPortCount.Add(1)))%portCount)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			break
		}
	}
	return address
}
