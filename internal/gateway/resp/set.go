package resp

import "github.com/rondo/rondo/internal/protocol/command"

// A setOptions holds the options of SET or one of its variants.
type setOptions struct {
	condition command.Conditions // at most one
	expected  []byte             // for command.IfValue
	get       bool               // reply with the old value

	keepTTL, persist bool
	unit             timeUnit // zero without an expiry
	amount           []byte
}

// An optionSet specifies which options a command accepts besides EX, PX, EXAT and PXAT.
type optionSet uint8

const (
	optionsWrite    optionSet = 1 << iota // NX, XX, KEEPTTL
	optionsOldValue                       // GET, IFEQ
	optionsPersist                        // PERSIST
)

// parseOptions accepts repeated options and rejects conflicting ones.
func (s *setOptions) parseOptions(args [][]byte, accepted optionSet) error {
	write, old := accepted&optionsWrite != 0, accepted&optionsOldValue != 0
	for i := 0; i < len(args); i++ {
		arg, more, unit := args[i], i+1 < len(args), parseTimeUnit(args[i])
		switch {
		case unit != 0 && more && !s.keepTTL && !s.persist && (s.unit == 0 || s.unit == unit):
			i++
			s.unit, s.amount = unit, args[i]
		case write && matchesKeyword(arg, "nx") && s.allows(command.IfAbsent):
			s.condition = command.IfAbsent
		case write && matchesKeyword(arg, "xx") && s.allows(command.IfPresent):
			s.condition = command.IfPresent
		case old && matchesKeyword(arg, "ifeq") && more && s.condition == 0:
			i++
			s.condition, s.expected = command.IfValue, args[i]
		case old && matchesKeyword(arg, "get"):
			s.get = true
		case write && matchesKeyword(arg, "keepttl") && s.unit == 0:
			s.keepTTL = true
		case accepted&optionsPersist != 0 && matchesKeyword(arg, "persist") && s.unit == 0:
			s.persist = true
		default:
			return errSyntax
		}
	}
	return nil
}

func (s *setOptions) allows(c command.Conditions) bool { return s.condition == 0 || s.condition == c }

// buildPut returns the command without its value. name is that of the Redis command.
func (s *setOptions) buildPut(name []byte) (command.Command, error) {
	put := command.Command{Kind: command.KindPut, Conditions: s.condition, Expected: s.expected, ReturnsOldValue: s.get}
	if s.unit == 0 {
		if !s.keepTTL {
			put.Expiry.Mode = command.ExpiryNever
		}
		return put, nil
	}
	n, ok := parseInt(s.amount)
	if !ok {
		return put, errNotInteger
	}
	put.Expiry, ok = s.unit.toExpiry(n)
	if !ok || n <= 0 {
		return put, newExpireTimeError(name)
	}
	return put, nil
}

// addPut plans a SET of args[1].
func (s *setOptions) addPut(p *planner, args [][]byte, value []byte, reply replyFunc) (replyFunc, error) {
	put, err := s.buildPut(args[0])
	if err != nil {
		return nil, err
	}
	put.Value = value
	p.add(args[1], put)
	if s.get {
		return replyValue, nil
	}
	return reply, nil
}

func planSet(p *planner, args [][]byte) (replyFunc, error) {
	var s setOptions
	if err := s.parseOptions(args[3:], optionsWrite|optionsOldValue); err != nil {
		return nil, err
	}
	return s.addPut(p, args, args[2], replyOKOrNull)
}

func planSetNX(p *planner, args [][]byte) (replyFunc, error) {
	return (&setOptions{condition: command.IfAbsent}).addPut(p, args, args[2], replySuccess)
}

func planGetSet(p *planner, args [][]byte) (replyFunc, error) {
	return (&setOptions{get: true}).addPut(p, args, args[2], replyValue)
}

func planSetEX(unit timeUnit) planFunc {
	return func(p *planner, args [][]byte) (replyFunc, error) {
		return (&setOptions{unit: unit, amount: args[2]}).addPut(p, args, args[3], replyOK)
	}
}
