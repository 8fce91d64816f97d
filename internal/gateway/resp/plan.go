package resp

import (
	"bytes"
	"errors"

	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/store"
)

// A planFunc translates a Redis command into steps, and returns the encoder of its reply. If it returns an
// error, it has added no step.
type planFunc func(p *planner, args [][]byte) (replyFunc, error)

// A replyFunc writes the reply to a command whose steps have run. If it returns an error, it has written nothing.
type replyFunc func(c *conn, steps []kv.Step, args [][]byte) error

// A planner collects the steps of commands, for a pipeline or a transaction.
type planner struct {
	steps     *[]kv.Step
	tx        *kv.Tx // nil in a pipeline
	firstStep int    // of the current command
	readCount int    // of the steps that return a value
}

// A pendingReply is a planned command.
type pendingReply struct {
	write     replyFunc
	err       error // replaces write
	args      [][]byte
	stepCount int
}

func (p *planner) plan(cmd *commandSpec, args [][]byte) pendingReply {
	p.firstStep = len(*p.steps)
	write, err := cmd.plan(p, args)
	return pendingReply{write, err, args, len(*p.steps) - p.firstStep}
}

func qualifyKey(key []byte) string { return store.QualifyKey(0, string(key)) }

func (p *planner) add(key []byte, c command.Command) {
	if p.tx == nil { // a pipeline's arguments are in the read buffer, while MULTI has its own copies
		c.Value, c.Expected = bytes.Clone(c.Value), bytes.Clone(c.Expected)
	}
	*p.steps = append(*p.steps, kv.Step{Key: qualifyKey(key), Command: c, Continues: len(*p.steps) > p.firstStep})
	if c.ReturnsValue() {
		p.readCount++
	}
}

// writeReplies writes the replies to commands whose steps have run.
func (c *conn) writeReplies(replies []pendingReply, steps []kv.Step) {
	for i := range replies {
		reply := &replies[i]
		if err := reply.writeTo(c, steps[:reply.stepCount]); err != nil {
			c.out.writeError(err)
		}
		steps = steps[reply.stepCount:]
	}
}

func (r *pendingReply) writeTo(c *conn, steps []kv.Step) error {
	if r.err != nil {
		return r.err
	}
	if len(steps) > 0 {
		err := steps[0].Err
		if err == nil {
			err = findStatusError(steps[0].Result.Status)
		}
		if err != nil && !isConditionFailure(err) {
			return err
		}
	}
	return r.write(c, steps, r.args)
}

// isConditionFailure reports whether a required condition has cancelled a command's steps.
func isConditionFailure(err error) bool {
	_, ok := errors.AsType[*kv.StepError](err)
	return ok
}

// planKeyless returns a planFunc that does not use its planner.
func planKeyless(reply replyFunc) planFunc {
	return func(*planner, [][]byte) (replyFunc, error) { return reply, nil }
}

func planRead(kind command.Kind, reply replyFunc) planFunc {
	return func(p *planner, args [][]byte) (replyFunc, error) {
		p.add(args[1], command.Command{Kind: kind})
		return reply, nil
	}
}

func replyOK(c *conn, _ []kv.Step, _ [][]byte) error {
	c.out.writeOK()
	return nil
}

func replyZero(c *conn, _ []kv.Step, _ [][]byte) error {
	c.out.writeInteger(0)
	return nil
}

func replyValue(c *conn, steps []kv.Step, _ [][]byte) error {
	c.out.writeValue(&steps[0].Result)
	return nil
}

func replyNumber(c *conn, steps []kv.Step, _ [][]byte) error {
	c.out.writeInteger(steps[0].Result.Number)
	return nil
}

func hasSucceeded(step *kv.Step) bool {
	return step.Err == nil && step.Result.Status == command.StatusOK
}

// replySuccess writes 1 if the first step has taken effect, and otherwise 0.
func replySuccess(c *conn, steps []kv.Step, _ [][]byte) error {
	c.out.writeBool(hasSucceeded(&steps[0]))
	return nil
}

func replyOKOrNull(c *conn, steps []kv.Step, _ [][]byte) error {
	if hasSucceeded(&steps[0]) {
		c.out.writeOK()
	} else {
		c.out.writeNull()
	}
	return nil
}
