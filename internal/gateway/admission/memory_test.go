package admission

import (
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rondo/rondo/internal/resources"
	"github.com/rondo/rondo/internal/testutil"
)

const (
	mebibyte    = 1 << 20
	sharedBytes = 64 * mebibyte
	clientBytes = 48 * mebibyte
)

// A testClient releases its memory when it is disconnected during a transfer.
type testClient struct {
	*Client
	t            *testing.T
	disconnected chan struct{}
}

// runWithController runs test on virtual time.
func runWithController(t *testing.T, test func(t *testing.T, c *Controller, connect func() *testClient)) {
	synctest.Test(t, func(t *testing.T) {
		c := NewController(Config{MaxConnections: 1000, SharedBytes: sharedBytes, ClientBytes: clientBytes})
		test(t, c, func() *testClient {
			client := &testClient{t: t, disconnected: make(chan struct{})}
			client.Client = c.Admit(Redis, func() { close(client.disconnected) })
			return client
		})
	})
}

func (c *testClient) charge(sizeBytes int) error {
	return c.Reserve(c.t.Context(), resources.ExemptBytes+sizeBytes, time.Minute)
}

// mustCharge returns how long the client waited.
func (c *testClient) mustCharge(sizeBytes int) time.Duration {
	c.t.Helper()
	startTime := time.Now()
	testutil.RequireNoError(c.t, c.charge(sizeBytes))
	return time.Since(startTime)
}

func (c *testClient) isDisconnected() bool {
	select {
	case <-c.disconnected:
		return true
	default:
		return false
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// startSending has the client send bytesPerSecond until it is disconnected or the test ends.
func (c *testClient) startSending(bytesPerSecond int) {
	socket := readerFunc(func([]byte) (int, error) {
		select {
		case <-time.After(time.Second / 10):
			return bytesPerSecond / 10, nil
		case <-c.disconnected:
		case <-c.t.Context().Done():
		}
		return 0, io.EOF
	})
	go func() {
		defer c.Shrink(0)
		for err := error(nil); err == nil; {
			_, err = c.In.ReadFromSocket(socket, nil)
		}
	}()
}

func TestSmallChargeDoesNotWaitBehindLargeOnes(t *testing.T) {
	runWithController(t, func(t *testing.T, c *Controller, connect func() *testClient) {
		connect().mustCharge(sharedBytes / 2)
		connect().mustCharge(clientBytes) // the overdraft
		large := make(chan error)
		go func() { large <- connect().charge(smallBytes + 1) }()
		synctest.Wait()
		testutil.AssertEqual(t, "the wait of a small charge", connect().mustCharge(smallBytes), 0)
		testutil.AssertEqual(t, "a speculative charge succeeds", connect().TryReserve(resources.ExemptBytes+1), false)
		testutil.AssertEqual(t, "the large charge's error", <-large, ErrNoMemory)
		testutil.AssertEqual(t, "the error over the client's limit", connect().charge(clientBytes+1), ErrClientLimit)
		testutil.AssertEqual(t, "rejections", c.rejections[Redis][resourceMemory].Load(), 2)
	})
}

func TestOnlyStalledHoldersAreEvictedAndOnlyForWaiters(t *testing.T) {
	runWithController(t, func(t *testing.T, c *Controller, connect func() *testClient) {
		var holders []*testClient // the first is executing a request, and the second sends fast enough
		for range sharedBytes/smallBytes + 1 {
			holders = append(holders, connect())
			holders[len(holders)-1].mustCharge(smallBytes)
		}
		holders[1].startSending(4 * ProgressBytes)
		holders[2].startSending(ProgressBytes / 1000)
		time.Sleep(time.Second)
		holders[3].startSending(0)
		time.Sleep(time.Minute)
		testutil.AssertEqual(t, "evictions without a waiter", c.evictions[Redis][resourceMemory].Load(), 0)

		if wait := connect().mustCharge(smallBytes); wait > 2*evictionInterval {
			t.Errorf("a small charge waited %v", wait)
		}
		for i, holder := range holders {
			testutil.AssertEqual(t, "the longest-stalled holder alone is evicted", holder.isDisconnected(), i == 2)
		}
		connect().mustCharge(smallBytes)
		testutil.AssertEqual(t, "the error without a stalled holder", connect().charge(smallBytes), ErrNoMemory)
	})
}

func TestOverdraftCannotBeKeptFromWaiters(t *testing.T) {
	for bytesPerSecond, timeout := range map[int]time.Duration{0: largeStallTimeout, 4 * ProgressBytes: overdraftTimeout} {
		runWithController(t, func(t *testing.T, _ *Controller, connect func() *testClient) {
			holder := connect()
			holder.mustCharge(clientBytes)
			holder.startSending(bytesPerSecond)
			if wait := connect().mustCharge(clientBytes); wait < timeout || wait > timeout+2*evictionInterval {
				t.Errorf("waited %v, expected %v", wait, timeout)
			}
		})
	}
}

func TestWaitingHoldersCannotFillTheSmallReserve(t *testing.T) {
	runWithController(t, func(t *testing.T, _ *Controller, connect func() *testClient) {
		connect().mustCharge(clientBytes) // the overdraft
		var clients sync.WaitGroup
		defer clients.Wait()
		for range sharedBytes / smallBytes {
			holder := connect()
			holder.mustCharge(smallBytes)
			clients.Go(func() {
				defer holder.Shrink(0)
				_ = holder.charge(clientBytes)
			})
		}
		if wait := connect().mustCharge(smallBytes); wait > smallStallTimeout {
			t.Errorf("a small charge waited %v", wait)
		}
	})
}

func TestGrowingClientsStayWithinTheLimitWithoutDeadlock(t *testing.T) {
	runWithController(t, func(t *testing.T, c *Controller, connect func() *testClient) {
		var completedCount atomic.Int64
		var clients sync.WaitGroup
		for seed := range uint64(100) {
			random, client := rand.New(rand.NewPCG(seed, 0)), connect()
			clients.Go(func() {
				defer client.Shrink(0)
				for size := 1; size < clientBytes; size += random.IntN(smallBytes) {
					startTime := time.Now()
					err := client.charge(size)
					if usage := c.ReadUsage(); usage.ChargedBytes > sharedBytes+clientBytes || time.Since(startTime) >= time.Minute {
						t.Errorf("usage is %+v after a wait of %v", usage, time.Since(startTime))
					}
					if errors.Is(err, ErrNoMemory) { // rejected for the small reserve
						return
					}
					time.Sleep(time.Millisecond)
				}
				completedCount.Add(1)
			})
		}
		clients.Wait()
		if usage := c.ReadUsage(); usage.ChargedBytes != 0 || usage.WaiterCount != 0 || completedCount.Load() < 10 {
			t.Errorf("%d clients completed, and the final usage is %+v", completedCount.Load(), usage)
		}
	})
}
