package resp

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/node"
)

// maxLCSCells bounds the product of the two value lengths, to which time and memory are proportional.
const maxLCSCells = 16 << 20

// Each runnable goroutine delays every other client by a time slice, so only a few long computations run at once.
const maxUnqueuedLCSCells = 64 << 10

var lcsSemaphore = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))

type lcsOptions struct {
	length, indexes, withLengths bool
	minMatchLength               int64
}

// An lcsRun is a common substring, at offset a in the first value and offset b in the second.
type lcsRun struct{ a, b, size int }

func parseLCS(args [][]byte) (o lcsOptions, err error) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case matchesKeyword(arg, "len"):
			o.length = true
		case matchesKeyword(arg, "idx"):
			o.indexes = true
		case matchesKeyword(arg, "withmatchlen"):
			o.withLengths = true
		case matchesKeyword(arg, "minmatchlen") && i+1 < len(args):
			i++
			var ok bool
			o.minMatchLength, ok = parseInt(args[i])
			if !ok {
				return o, errNotInteger
			}
		default:
			return o, errSyntax
		}
	}
	if o.length && o.indexes {
		err = replyError("ERR If you want both the length and indexes, please just use IDX.")
	}
	return o, err
}

func planLCS(p *planner, args [][]byte) (replyFunc, error) {
	options, err := parseLCS(args[3:])
	if err != nil {
		return nil, err
	}
	p.add(args[1], command.Command{Kind: command.KindGet})
	p.add(args[2], command.Command{Kind: command.KindGet})
	return options.reply, nil
}

func (o lcsOptions) reply(c *conn, steps []kv.Step, _ [][]byte) error {
	a, b := steps[0].Result.Value, steps[1].Result.Value
	if int64(len(a))*int64(len(b)) > maxLCSCells {
		return errorf("ERR values are too long for LCS: the product of their lengths is over %d", maxLCSCells)
	}
	if len(a)*len(b) > maxUnqueuedLCSCells {
		select {
		case lcsSemaphore <- struct{}{}:
			defer func() { <-lcsSemaphore }()
		case <-c.ctx.Done():
			return fmt.Errorf("%w: %w", node.ErrUnavailable, c.ctx.Err())
		}
	}
	// The table of findCommonRuns is not held, as one batch or transaction may have many.
	if err := c.memory.reserve(2 * (len(a) + 1) * (len(b) + 1)); err != nil {
		return err
	}
	runs := findCommonRuns(a, b)
	var common []byte
	for _, r := range slices.Backward(runs) {
		common = append(common, a[r.a:r.a+r.size]...)
	}
	switch {
	case o.indexes:
		o.writeRuns(&c.out, runs, len(common))
	case o.length:
		c.out.writeInteger(int64(len(common)))
	default:
		c.out.writeBulk(common)
	}
	return nil
}

// findCommonRuns returns a longest common subsequence, last run first.
func findCommonRuns(a, b []byte) (runs []lcsRun) {
	width := len(b) + 1
	longest := make([]uint16, (len(a)+1)*width) // the shorter value has at most 4,096 bytes
	for i := range a {
		for j := range b {
			at := (i+1)*width + j + 1
			if a[i] == b[j] {
				longest[at] = longest[at-width-1] + 1
			} else {
				longest[at] = max(longest[at-width], longest[at-1])
			}
		}
	}
	for i, j := len(a), len(b); i > 0 && j > 0; {
		size := 0
		for ; i > 0 && j > 0 && a[i-1] == b[j-1]; i, j = i-1, j-1 {
			size++
		}
		switch at := i*width + j; {
		case size > 0:
			runs = append(runs, lcsRun{i, j, size})
		case longest[at-width] > longest[at-1]:
			i--
		default:
			j--
		}
	}
	return runs
}

func (o lcsOptions) writeRuns(w *writer, runs []lcsRun, total int) {
	runs = slices.DeleteFunc(runs, func(r lcsRun) bool { return int64(r.size) < o.minMatchLength })
	w.writeMapHeader(2)
	w.writeString("matches")
	w.writeArrayHeader(len(runs))
	for _, r := range runs {
		if o.withLengths {
			w.writeArrayHeader(3)
		} else {
			w.writeArrayHeader(2)
		}
		for _, from := range [...]int{r.a, r.b} {
			w.writeArrayHeader(2)
			w.writeInteger(int64(from))
			w.writeInteger(int64(from + r.size - 1))
		}
		if o.withLengths {
			w.writeInteger(int64(r.size))
		}
	}
	w.writeString("len")
	w.writeInteger(int64(total))
}
