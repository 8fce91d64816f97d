package resp

import (
	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/protocol/command"
)

func replyType(c *conn, steps []kv.Step, _ [][]byte) error {
	if steps[0].Result.Found {
		c.out.writeStatus("string")
	} else {
		c.out.writeStatus("none")
	}
	return nil
}

// replyBytes writes the result's value, which is empty and not null for an absent key.
func replyBytes(c *conn, steps []kv.Step, _ [][]byte) error {
	c.out.writeBulk(steps[0].Result.Value)
	return nil
}

func planGetDel(p *planner, args [][]byte) (replyFunc, error) {
	p.add(args[1], command.Command{Kind: command.KindDelete, ReturnsOldValue: true})
	return replyValue, nil
}

func planDelIfEq(p *planner, args [][]byte) (replyFunc, error) {
	p.add(args[1], command.Command{Kind: command.KindDelete, Conditions: command.IfValue, Expected: args[2]})
	return replySuccess, nil
}

func planAppend(p *planner, args [][]byte) (replyFunc, error) {
	p.add(args[1], command.Command{Kind: command.KindAppend, Value: args[2]})
	return replyNumber, nil
}

func planGetRange(p *planner, args [][]byte) (replyFunc, error) {
	first, isFirstValid := parseInt(args[2])
	last, isLastValid := parseInt(args[3])
	if !isFirstValid || !isLastValid {
		return nil, errNotInteger
	}
	p.add(args[1], command.Command{Kind: command.KindGetRange, Number: first, End: last})
	return replyBytes, nil
}

func planSetRange(p *planner, args [][]byte) (replyFunc, error) {
	switch offset, ok := parseInt(args[2]); {
	case !ok:
		return nil, errNotInteger
	case offset < 0:
		return nil, replyError("ERR offset is out of range")
	default:
		p.add(args[1], command.Command{Kind: command.KindSetRange, Number: offset, Value: args[3]})
		return replyNumber, nil
	}
}
