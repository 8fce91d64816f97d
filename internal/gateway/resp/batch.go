package resp

import (
	"cmp"
	"slices"

	"github.com/rondo/rondo/internal/kv"
)

// A batch collects the commands on keys that have arrived on a connection, to run them as one pipeline.
type batch struct {
	conn     *conn
	pipeline kv.Pipeline
	planner  planner
	steps    []kv.Step
	replies  []pendingReply

	readLimit    int
	maxValueSize int // size of the largest value in the last batch with reads

	// While it runs.
	unwritten     []pendingReply
	reservedBytes int
	largestSize   int
}

func (b *batch) init(c *conn) {
	b.conn, b.planner.steps, b.readLimit = c, &b.steps, initialReadLimit
	b.pipeline = kv.Pipeline{OnResults: b.writeResults, Options: kv.Options{FailedPeerTimeout: failedPeerTimeout, Reserve: c.memory.reserveValues}}
}

func (b *batch) add(cmd *commandSpec, args [][]byte) {
	if len(args) > maxBatchSteps { // its steps would take memory before run has reserved it
		b.run()
		if err := b.conn.memory.reserve(cmd.keys.count(args) * (stepSlotBytes + stepCallBytes)); err != nil {
			b.conn.reject(err)
			return
		}
		b.steps = slices.Grow(b.steps, cmd.keys.count(args))
	}
	reply := b.planner.plan(cmd, args)
	if reply.err != nil {
		b.conn.reject(reply.err)
		return
	}
	b.replies = append(b.replies, reply)
	if len(b.steps) >= maxBatchSteps || b.planner.readCount >= b.readLimit {
		b.run()
	}
}

// run executes the collected commands and encodes their replies.
func (b *batch) run() {
	if len(b.steps) == 0 {
		return
	}
	c, readCount := b.conn, b.planner.readCount
	keyLimit, err := c.memory.reserveSteps(len(b.steps), readCount, b.maxValueSize)
	b.unwritten, b.reservedBytes, b.largestSize = b.replies, c.memory.valueBytes, 1
	if err := cmp.Or(c.out.err, err); err != nil {
		for range b.replies {
			c.out.writeError(err)
		}
	} else {
		b.pipeline.Client, b.pipeline.Options.KeyLimit = c.server.kv, keyLimit
		b.pipeline.Run(c.ctx, b.steps)
	}
	if readCount > 0 {
		b.maxValueSize = b.largestSize
		b.readLimit = max(1, min(maxBatchBytes/b.largestSize, max(b.readLimit, 4*readCount), maxBatchSteps))
	}
	clear(b.steps)
	clear(b.replies)
	b.steps, b.replies, b.unwritten, b.planner.readCount, c.memory.valueBytes = b.steps[:0], b.replies[:0], nil, 0, 0
	if cap(b.steps) > 4*maxBatchSteps {
		b.steps = nil
	}
}

// writeResults is kv.Pipeline.OnResults.
func (b *batch) writeResults(steps []kv.Step) {
	c, replyCount := b.conn, 0
	for stepCount := 0; stepCount < len(steps); replyCount++ {
		stepCount += b.unwritten[replyCount].stepCount
	}
	b.largestSize = max(b.largestSize, c.memory.countResults(steps))
	c.writeReplies(b.unwritten[:replyCount], steps)
	b.unwritten = b.unwritten[replyCount:]
	if len(b.unwritten) == 0 {
		return
	}
	for i := range steps {
		steps[i].Result.Value = nil
	}
	c.memory.valueBytes = b.reservedBytes
	if c.out.err != nil || c.hasOverdueReplies() && c.send() != nil {
		b.pipeline.Stop()
	}
}
