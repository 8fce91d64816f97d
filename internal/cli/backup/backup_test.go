package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

// A fakeRing keeps values in a map, and scans one key per page.
type fakeRing struct {
	node.Node
	beforeRequest func(ctx context.Context, key string) error // may delay or fail a request

	mu     sync.Mutex
	values map[string]string
}

func newFakeRing(values map[string]string) *fakeRing {
	return &fakeRing{values: values, beforeRequest: func(context.Context, string) error {
		runtime.Gosched() // encourage reordering of concurrent puts
		return nil
	}}
}

func (f *fakeRing) Put(ctx context.Context, key string, value []byte, _ ...node.WriteOption) (node.Version, error) {
	if err := f.beforeRequest(ctx, key); err != nil {
		return node.Version{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.values[key] = string(value)
	return node.Version{}, nil
}

func (f *fakeRing) Scan(ctx context.Context, query node.Query) (node.Page, error) {
	byPoint := func(a, b string) int { return keyspace.PointOf(a).Compare(keyspace.PointOf(b)) }
	for _, key := range slices.SortedFunc(maps.Keys(f.values), byPoint) {
		if point := keyspace.PointOf(key); point.Compare(query.Cursor) >= 0 {
			items := []node.Item{{Key: key, Value: []byte(f.values[key])}}
			return node.Page{Items: items, Next: point.Next()}, f.beforeRequest(ctx, key)
		}
	}
	return node.Page{Done: true}, nil
}

func failRequestsForKey(unavailableKey string) func(context.Context, string) error {
	return func(_ context.Context, key string) error {
		if key == unavailableKey {
			return node.ErrUnavailable
		}
		return nil
	}
}

// generateLines gives line i the value i, and the key i modulo keyCount.
func generateLines(lineCount, keyCount int) string {
	var text strings.Builder
	for i := 1; i <= lineCount; i++ {
		fmt.Fprintf(&text, `{"key":"%d","value":"%d"}`+"\n", i%keyCount, i)
	}
	return text.String()
}

func TestRoundTripWithProgress(t *testing.T) {
	source := newFakeRing(map[string]string{"": "", "text": "a\r\nb", "\xff\x00": "\x1b\xfe"})
	target := newFakeRing(map[string]string{})
	var fractions []float64
	options := Options{Progress: func(_ int64, done float64) { fractions = append(fractions, done) }}
	checkFinished := func(keys int64, err error) {
		t.Helper()
		if keys != 3 || err != nil || !slices.IsSorted(fractions) || slices.Max(fractions) != 1 {
			t.Fatalf("got %d keys, error %v and progress %v", keys, err, fractions)
		}
		fractions = nil
	}

	var file bytes.Buffer
	checkFinished(Export(t.Context(), source, &file, "", options))
	result, err := Import(t.Context(), target, &file, int64(file.Len()), options)
	checkFinished(result.Imported, err)
	if !maps.Equal(source.values, target.values) {
		t.Errorf("got %q, expected %q", target.values, source.values)
	}
}

func TestExportFailsAtAnUnreadableArc(t *testing.T) {
	ring := newFakeRing(map[string]string{"a": "", "b": "", "c": ""})
	ring.beforeRequest = failRequestsForKey("b")
	_, err := Export(t.Context(), ring, io.Discard, "", Options{})
	if !errors.Is(err, node.ErrUnavailable) || !strings.Contains(err.Error(), "incomplete") {
		t.Errorf("Export = %v", err)
	}
}

func TestTimeoutAppliesPerRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ring := newFakeRing(map[string]string{"a": "", "b": "", "c": ""})
		ring.beforeRequest = func(ctx context.Context, _ string) error {
			select {
			case <-time.After(2 * time.Second):
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		for timeout, expected := range map[time.Duration]error{3 * time.Second: nil, time.Second: context.DeadlineExceeded} {
			if _, err := Export(t.Context(), ring, io.Discard, "", Options{Timeout: timeout}); !errors.Is(err, expected) {
				t.Errorf("with %v a request, Export = %v, expected %v", timeout, err, expected)
			}
		}
	})
}

func TestLastLineForAKeyWins(t *testing.T) {
	ring := newFakeRing(map[string]string{})
	result, err := Import(t.Context(), ring, strings.NewReader(generateLines(3000, 3)), 0, Options{})
	if expected := map[string]string{"1": "2998", "2": "2999", "0": "3000"}; result.Imported != 3000 || err != nil || !maps.Equal(ring.values, expected) {
		t.Errorf("Import = %d, %v and stored %v, expected %v", result.Imported, err, ring.values, expected)
	}
}

func TestImportStoresExactlyTheLinesBeforeInvalidLine(t *testing.T) {
	ring := newFakeRing(map[string]string{})
	file := generateLines(500, 500) + "\nnonsense\n" + `{"key":"after","value":""}`
	_, err := Import(t.Context(), ring, strings.NewReader(file), 0, Options{})
	if !errors.Is(err, node.ErrInvalid) || !strings.HasPrefix(err.Error(), "line 502:") || len(ring.values) != 500 {
		t.Errorf("Import = %v, and stored %d keys", err, len(ring.values))
	}
}

func TestImportReportsLineOfFailedPut(t *testing.T) {
	ring := newFakeRing(map[string]string{})
	ring.beforeRequest = failRequestsForKey("7")
	_, err := Import(t.Context(), ring, strings.NewReader(generateLines(10_000, 10_000)), 0, Options{})
	if !errors.Is(err, node.ErrUnavailable) || !strings.HasPrefix(err.Error(), "line 7:") {
		t.Errorf("Import = %v", err)
	}
}

func TestImportIsConcurrentWithBoundedReadAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inFlight, release := make(chan string, 50_000), make(chan struct{})
		ring := newFakeRing(map[string]string{})
		ring.beforeRequest = func(_ context.Context, key string) error {
			inFlight <- key
			<-release
			return nil
		}
		file := strings.NewReader(generateLines(cap(inFlight), cap(inFlight)))
		go func() {
			if result, err := Import(t.Context(), ring, file, 0, Options{}); result.Imported != int64(cap(inFlight)) || err != nil {
				t.Errorf("Import = %d, %v", result.Imported, err)
			}
		}()

		synctest.Wait()
		if len(inFlight) < workerCount/2 || int64(file.Len()) < file.Size()*9/10 {
			t.Errorf("%d puts are in flight, and %d of %d bytes are unread", len(inFlight), file.Len(), file.Size())
		}
		close(release)
		synctest.Wait()
	})
}
