package resp

import (
	"math"
	"time"

	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/protocol/command"
)

// A timeUnit is one of the four formats of an expiry argument.
type timeUnit uint8

const (
	seconds timeUnit = iota + 1
	millis
	unixSeconds
	unixMillis
)

// parseTimeUnit returns the unit of the SET option arg, or zero if arg is not an expiry option.
func parseTimeUnit(arg []byte) timeUnit {
	for i, name := range [...]string{"ex", "px", "exat", "pxat"} {
		if matchesKeyword(arg, name) {
			return seconds + timeUnit(i)
		}
	}
	return 0
}

func (u timeUnit) isRelative() bool { return u == seconds || u == millis }
func (u timeUnit) isSeconds() bool  { return u == seconds || u == unixSeconds }

// toExpiry converts n. It returns false if the Unix time in milliseconds would overflow.
func (u timeUnit) toExpiry(n int64) (expiry command.Expiry, ok bool) {
	if u.isSeconds() {
		if n > math.MaxInt64/1000 || n < math.MinInt64/1000 {
			return expiry, false
		}
		n *= 1000
	}
	if u.isRelative() {
		return command.Expiry{Mode: command.ExpiryRelative, Millis: n}, n <= math.MaxInt64-time.Now().UnixMilli()
	}
	return command.Expiry{Mode: command.ExpiryAbsolute, Millis: n}, true
}

func newExpireTimeError(name []byte) error {
	return errorf("ERR invalid expire time in '%s' command", toLower(name))
}

func parseExpireConditions(args [][]byte) (conditions command.Conditions, err error) {
	for _, arg := range args {
		switch {
		case matchesKeyword(arg, "nx"):
			conditions |= command.IfPersistent
		case matchesKeyword(arg, "xx"):
			conditions |= command.IfVolatile
		case matchesKeyword(arg, "gt"):
			conditions |= command.IfLater
		case matchesKeyword(arg, "lt"):
			conditions |= command.IfEarlier
		default:
			return 0, errorf("ERR Unsupported option %.128s", arg)
		}
	}
	switch {
	case conditions&command.IfPersistent != 0 && conditions != command.IfPersistent:
		err = replyError("ERR NX and XX, GT or LT options at the same time are not compatible")
	case conditions&command.IfLater != 0 && conditions&command.IfEarlier != 0:
		err = replyError("ERR GT and LT options at the same time are not compatible")
	}
	return conditions, err
}

func planExpire(unit timeUnit) planFunc {
	return func(p *planner, args [][]byte) (replyFunc, error) {
		conditions, err := parseExpireConditions(args[3:])
		if err != nil {
			return nil, err
		}
		n, ok := parseInt(args[2])
		if !ok {
			return nil, errNotInteger
		}
		expiry, ok := unit.toExpiry(n)
		if !ok {
			return nil, newExpireTimeError(args[0])
		}
		p.add(args[1], command.Command{Kind: command.KindExpire, Conditions: conditions, Expiry: expiry})
		return replySuccess, nil
	}
}

// persistCommand leaves the version of a key without an expiry unchanged, so that a WATCH of it still holds.
var persistCommand = command.Command{Kind: command.KindExpire, Conditions: command.IfVolatile, Expiry: command.Expiry{Mode: command.ExpiryNever}}

func planPersist(p *planner, args [][]byte) (replyFunc, error) {
	p.add(args[1], persistCommand)
	return replySuccess, nil
}

func replyExpiry(unit timeUnit) replyFunc {
	return func(c *conn, steps []kv.Step, _ [][]byte) error {
		result := &steps[0].Result
		n := result.Expires
		switch {
		case !result.Found:
			n = -2
		case n == 0:
			n = -1
		default:
			if unit.isRelative() {
				n = result.Number
			}
			if unit.isSeconds() {
				n = n/1000 + n%1000/500
			}
		}
		c.out.writeInteger(n)
		return nil
	}
}

func planGetEx(p *planner, args [][]byte) (replyFunc, error) {
	var s setOptions
	if err := s.parseOptions(args[2:], optionsPersist); err != nil {
		return nil, err
	}
	put, err := s.buildPut(args[0])
	if err != nil {
		return nil, err
	}
	c := command.Command{Kind: command.KindGet}
	if s.persist {
		c = persistCommand
	} else if s.unit != 0 {
		c = command.Command{Kind: command.KindExpire, Expiry: put.Expiry}
	}
	c.ReturnsOldValue = true
	p.add(args[1], c)
	return replyValue, nil
}
