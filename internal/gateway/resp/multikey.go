package resp

import (
	"slices"

	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/protocol/command"
)

func planEachKey(kind command.Kind, reply replyFunc) planFunc {
	return func(p *planner, args [][]byte) (replyFunc, error) {
		for _, key := range args[1:] {
			p.add(key, command.Command{Kind: kind})
		}
		return reply, nil
	}
}

func replyValues(c *conn, steps []kv.Step, _ [][]byte) error {
	c.out.writeArrayHeader(len(steps))
	for i := range steps {
		c.out.writeValue(&steps[i].Result)
	}
	return nil
}

func replyFoundCount(c *conn, steps []kv.Step, _ [][]byte) error {
	var count int64
	for i := range steps {
		if steps[i].Result.Found {
			count++
		}
	}
	c.out.writeInteger(count)
	return nil
}

func planMSet(p *planner, args [][]byte) (replyFunc, error) {
	if len(args)%2 == 0 {
		return nil, newArityError("mset")
	}
	_, err := new(setOptions).addPuts(p, args[0], args[1:])
	return replyOK, err
}

func planMSetNX(p *planner, args [][]byte) (replyFunc, error) {
	if len(args)%2 == 0 {
		return nil, newArityError("msetnx")
	}
	return (&setOptions{condition: command.IfAbsent}).addPuts(p, args[0], args[1:])
}

func planMSetEX(p *planner, args [][]byte) (replyFunc, error) {
	n, ok := parseInt(args[1])
	switch {
	case !ok || n < 1 || n > 1<<31-1:
		return nil, replyError("ERR invalid numkeys value or out of range")
	case n > int64(len(args)/2-1):
		return nil, errSyntax
	}
	var s setOptions
	if err := s.parseOptions(args[2*n+2:], optionsWrite); err != nil {
		return nil, err
	}
	return s.addPuts(p, args[0], args[2:2*n+2])
}

// addPuts plans a write of each key and value in pairs, provided that every key meets s.condition.
func (s *setOptions) addPuts(p *planner, name []byte, pairs [][]byte) (replyFunc, error) {
	put, err := s.buildPut(name)
	if err != nil {
		return nil, err
	}
	put.Conditions = 0
	switch {
	case s.condition == 0:
	case p.tx == nil:
		for pair := range slices.Chunk(pairs, 2) {
			p.add(pair[0], command.Command{Kind: command.KindStat, Conditions: s.condition, Required: true})
		}
	default: // a required condition would cancel the other commands of the transaction
		if isMet, err := checkExistence(p.tx, pairs, s.condition == command.IfPresent); !isMet {
			return replyZero, err
		}
	}
	for pair := range slices.Chunk(pairs, 2) {
		put.Value = pair[1]
		p.add(pair[0], put)
	}
	return replySuccess, nil
}

func checkExistence(tx *kv.Tx, pairs [][]byte, expected bool) (isMet bool, err error) {
	keys := make([]string, 0, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		keys = append(keys, qualifyKey(pair[0]))
	}
	if err := tx.Load(keys...); err != nil {
		return false, err
	}
	for _, key := range keys {
		if result, err := tx.Get(key); err != nil || result.Found != expected {
			return false, err
		}
	}
	return true, nil
}
