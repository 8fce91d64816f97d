package resp

import (
	"math"

	"github.com/rondo/rondo/internal/protocol/command"
)

func parseIncrement(sign int64, args [][]byte) (int64, error) {
	if len(args) == 2 {
		return sign, nil
	}
	switch by, ok := parseInt(args[2]); {
	case !ok:
		return 0, errNotInteger
	case sign < 0 && by == math.MinInt64:
		return 0, replyError("ERR decrement would overflow")
	default:
		return sign * by, nil
	}
}

func planIncrement(sign int64) planFunc {
	return func(p *planner, args [][]byte) (replyFunc, error) {
		by, err := parseIncrement(sign, args)
		if err == nil {
			p.add(args[1], command.Command{Kind: command.KindIncrement, Number: by})
		}
		return replyNumber, err
	}
}

func planIncrementFloat(p *planner, args [][]byte) (replyFunc, error) {
	p.add(args[1], command.Command{Kind: command.KindIncrementFloat, Value: args[2]})
	return replyBytes, nil
}
