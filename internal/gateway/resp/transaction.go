package resp

import (
	"slices"

	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/protocol/command"
)

const (
	argOverhead = 64 // approximate bytes of overhead per queued argument

	errTransactionTooLarge replyError = "ERR transaction is too large: the limit is 64 MiB"
	errExecAborted         replyError = "EXECABORT Transaction discarded because of previous errors."
)

// A transaction is a connection's state from WATCH or MULTI until EXEC.
type transaction struct {
	open      bool
	aborted   bool
	queue     []queuedCommand
	queueSize int

	selectQueued bool // queue has a SELECT 0, which takes effect only if EXEC commits

	watches     []kv.Step // each checks that a key is unchanged
	watchesSize int
	watchFailed bool // a WATCH could not read its keys
}

func (tx *transaction) size() int { return tx.queueSize + tx.watchesSize }

type queuedCommand struct {
	cmd  *commandSpec
	args [][]byte
}

func computeQueuedSize(args [][]byte) (sizeBytes int) {
	for _, arg := range args {
		sizeBytes += len(arg) + argOverhead
	}
	return sizeBytes
}

func (c *conn) handleMulti([][]byte) error {
	c.tx.open = true
	c.out.writeOK()
	return nil
}

func (c *conn) enqueue(cmd *commandSpec, args [][]byte) {
	tx := &c.tx
	tx.queueSize += computeQueuedSize(args)
	switch {
	case cmd.plan == nil:
		c.reject(errorf("ERR Command '%s' not allowed inside a transaction", cmd.name))
	case tx.queueSize > maxQueuedBytes:
		c.reject(errTransactionTooLarge)
	default:
		cloned := make([][]byte, len(args))
		for i, arg := range args {
			cloned[i] = slices.Clone(arg)
		}
		tx.queue = append(tx.queue, queuedCommand{cmd, cloned})
		tx.selectQueued = tx.selectQueued || cmd.name == "select"
		c.out.writeStatus("QUEUED")
	}
}

func (c *conn) handleExec([][]byte) error {
	tx := c.tx
	if !tx.open {
		return replyError("ERR EXEC without MULTI")
	}
	c.tx = transaction{}
	switch {
	case tx.aborted:
		return errExecAborted
	case c.selectFailed && !tx.selectQueued && (len(tx.watches) > 0 || tx.watchFailed):
		return errSelectFailed
	case tx.watchFailed:
		c.out.writeNullArray()
		return nil
	}
	replies, steps, err := c.commitCommands(tx.watches, tx.queue)
	switch {
	case isConditionFailure(err):
		c.out.writeNullArray()
	case err != nil:
		return err
	default:
		c.selectFailed = c.selectFailed && !tx.selectQueued
		c.out.writeArrayHeader(len(replies))
		c.writeReplies(replies, steps)
	}
	return nil
}

// commitCommands runs checks and then commands as one transaction, and returns the steps of the commands.
func (c *conn) commitCommands(checks []kv.Step, commands []queuedCommand) (replies []pendingReply, steps []kv.Step, err error) {
	keyCount := 0
	for _, queued := range commands {
		keyCount += queued.cmd.keys.count(queued.args)
	}
	replies = make([]pendingReply, len(commands))
	if keyCount+len(checks) == 0 { // the ring may not be attached
		for i, queued := range commands {
			replies[i] = (&planner{steps: &steps}).plan(queued.cmd, queued.args)
		}
		return replies, nil, nil
	}
	steps, err = c.transact(len(checks)+keyCount, keyCount, func(tx *kv.Tx) error {
		tx.Steps = append(make([]kv.Step, 0, len(checks)+keyCount), checks...)
		p := planner{steps: &tx.Steps, tx: tx}
		for i, queued := range commands {
			replies[i] = p.plan(queued.cmd, queued.args)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	return replies, steps[len(checks):], nil
}

// transact runs a transaction of about stepCount steps, with memory for them until the command ends.
func (c *conn) transact(stepCount, readCount int, build func(*kv.Tx) error) ([]kv.Step, error) {
	defer func() { c.memory.valueBytes = 0 }()
	if err := c.memory.hold(stepCount * stepSlotBytes); err != nil {
		return nil, err
	}
	keyLimit, err := c.memory.reserveSteps(stepCount, readCount, c.batch.maxValueSize)
	if err != nil {
		return nil, err
	}
	pipeline := &c.batch.pipeline
	pipeline.Client, pipeline.Options.KeyLimit = c.server.kv, keyLimit
	steps, err := pipeline.Transact(c.ctx, build)
	c.memory.countResults(steps)
	c.memory.commandBytes += c.memory.valueBytes
	return steps, err
}

func (c *conn) handleDiscard([][]byte) error {
	if !c.tx.open {
		return replyError("ERR DISCARD without MULTI")
	}
	return c.handleUnwatch(nil)
}

func (c *conn) handleWatch(args [][]byte) error {
	err := c.watchKeys(args[1:])
	if err != nil {
		c.tx.watchFailed = true
		return err
	}
	c.out.writeOK()
	return nil
}

func (c *conn) watchKeys(keys [][]byte) error {
	sizeBytes := computeQueuedSize(keys) + len(keys)*stepSlotBytes
	if len(c.tx.watches)+len(keys) > kv.MaxKeys {
		return errTransactionTooLarge
	}
	if err := c.memory.hold(sizeBytes); err != nil {
		return err
	}
	steps, err := c.transact(len(keys), 0, func(tx *kv.Tx) error {
		for _, key := range keys {
			tx.Add(qualifyKey(key), command.Command{Kind: command.KindStat})
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i := range steps {
		c.tx.watches = append(c.tx.watches, kv.Step{Key: steps[i].Key, Command: command.NewCheck(&steps[i].Result)})
	}
	c.tx.watchesSize += sizeBytes
	return nil
}

func (c *conn) handleUnwatch([][]byte) error {
	c.tx = transaction{}
	c.out.writeOK()
	return nil
}
