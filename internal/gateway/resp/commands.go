package resp

import (
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/node"
)

// A commandSpec describes a Redis command.
type commandSpec struct {
	name  string
	arity int // includes the name; a negative value is a minimum
	flags commandFlags
	keys  keyRange
	// plan translates a command on keys. It is the only handler inside MULTI.
	plan planFunc
	// run handles a command on the connection or the whole ring.
	run func(c *conn, args [][]byte) error
}

type commandFlags uint8

const (
	flagRead       commandFlags = 1 << iota // reads keys and modifies none
	flagWrite                               // modifies keys
	flagNoAuth                              // needs no authentication
	flagImmediate                           // is not queued by MULTI
	flagReadsFirst                          // its plan reads keys, so it needs a transaction of its own
)

// A keyRange specifies which arguments are keys. A negative last counts from the end.
type keyRange struct{ first, last, step int }

var (
	oneKey   = keyRange{1, 1, 1}
	twoKeys  = keyRange{1, 2, 1}
	allKeys  = keyRange{1, -1, 1}
	keyPairs = keyRange{1, -1, 2}
	// countedPairs are key-value pairs preceded by their count.
	countedPairs = keyRange{2, 0, 2}
)

// resolve returns the absolute range for args.
func (k keyRange) resolve(args [][]byte) keyRange {
	switch {
	case k.first == 0:
		return keyRange{1, 0, 1}
	case k == countedPairs:
		n, _ := parseInt(args[1])
		k.last = 2 * int(max(0, min(n, int64(len(args)/2-1))))
	case k.last < 0:
		k.last += len(args)
	}
	return k
}

// count returns the number of keys in args.
func (k keyRange) count(args [][]byte) int {
	k = k.resolve(args)
	return (k.last - k.first + k.step) / k.step
}

// accessesData reports whether the command needs the ring. WATCH has keys but neither flag.
func (cmd *commandSpec) accessesData() bool {
	return cmd.flags&(flagRead|flagWrite) != 0 || cmd.keys.first != 0
}

// checkKeys validates all key sizes before execution, so that a multi-key command is rejected as a whole.
func (cmd *commandSpec) checkKeys(args [][]byte) error {
	for k := cmd.keys.resolve(args); k.first <= k.last; k.first += k.step {
		if len(args[k.first]) > node.MaxKeySize {
			return errKeyTooLarge
		}
	}
	return nil
}

var commands = map[string]*commandSpec{}

func lookupCommand(name []byte) *commandSpec {
	var folded [16]byte
	if len(name) > len(folded) {
		return nil
	}
	for i, b := range name {
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		folded[i] = b
	}
	return commands[string(folded[:len(name)])]
}

// The table is filled in init because the handler of COMMAND refers to it, which is an initialization
// cycle.
func init() {
	for _, cmd := range []*commandSpec{
		{"get", 2, flagRead, oneKey, planRead(command.KindGet, replyValue), nil},
		{"strlen", 2, flagRead, oneKey, planRead(command.KindStat, replyNumber), nil},
		{"getrange", 4, flagRead, oneKey, planGetRange, nil},
		{"substr", 4, flagRead, oneKey, planGetRange, nil},
		{"type", 2, flagRead, oneKey, planRead(command.KindStat, replyType), nil},
		{"set", -3, flagWrite, oneKey, planSet, nil},
		{"setnx", 3, flagWrite, oneKey, planSetNX, nil},
		{"setex", 4, flagWrite, oneKey, planSetEX(seconds), nil},
		{"psetex", 4, flagWrite, oneKey, planSetEX(millis), nil},
		{"getset", 3, flagWrite, oneKey, planGetSet, nil},
		{"getdel", 2, flagWrite, oneKey, planGetDel, nil},
		{"getex", -2, flagWrite, oneKey, planGetEx, nil},
		{"delifeq", 3, flagWrite, oneKey, planDelIfEq, nil},
		{"append", 3, flagWrite, oneKey, planAppend, nil},
		{"setrange", 4, flagWrite, oneKey, planSetRange, nil},
		{"incr", 2, flagWrite, oneKey, planIncrement(+1), nil},
		{"decr", 2, flagWrite, oneKey, planIncrement(-1), nil},
		{"incrby", 3, flagWrite, oneKey, planIncrement(+1), nil},
		{"decrby", 3, flagWrite, oneKey, planIncrement(-1), nil},
		{"incrbyfloat", 3, flagWrite, oneKey, planIncrementFloat, nil},
		{"lcs", -3, flagRead, twoKeys, planLCS, nil},

		{"mget", -2, flagRead, allKeys, planEachKey(command.KindGet, replyValues), nil},
		{"exists", -2, flagRead, allKeys, planEachKey(command.KindStat, replyFoundCount), nil},
		{"touch", -2, flagRead, allKeys, planEachKey(command.KindStat, replyFoundCount), nil},
		{"del", -2, flagWrite, allKeys, planEachKey(command.KindDelete, replyFoundCount), nil},
		{"unlink", -2, flagWrite, allKeys, planEachKey(command.KindDelete, replyFoundCount), nil},
		{"mset", -3, flagWrite, keyPairs, planMSet, nil},
		{"msetnx", -3, flagWrite, keyPairs, planMSetNX, nil},
		{"msetex", -4, flagWrite, countedPairs, planMSetEX, nil},
		{"rename", 3, flagWrite | flagReadsFirst, twoKeys, planRename, nil},
		{"renamenx", 3, flagWrite | flagReadsFirst, twoKeys, planRenameNX, nil},
		{"copy", -3, flagWrite | flagReadsFirst, twoKeys, planCopy, nil},

		{"expire", -3, flagWrite, oneKey, planExpire(seconds), nil},
		{"pexpire", -3, flagWrite, oneKey, planExpire(millis), nil},
		{"expireat", -3, flagWrite, oneKey, planExpire(unixSeconds), nil},
		{"pexpireat", -3, flagWrite, oneKey, planExpire(unixMillis), nil},
		{"persist", 2, flagWrite, oneKey, planPersist, nil},
		{"ttl", 2, flagRead, oneKey, planRead(command.KindGetTTL, replyExpiry(seconds)), nil},
		{"pttl", 2, flagRead, oneKey, planRead(command.KindGetTTL, replyExpiry(millis)), nil},
		{"expiretime", 2, flagRead, oneKey, planRead(command.KindStat, replyExpiry(unixSeconds)), nil},
		{"pexpiretime", 2, flagRead, oneKey, planRead(command.KindStat, replyExpiry(unixMillis)), nil},

		{name: "scan", arity: -2, flags: flagRead, run: (*conn).handleScan},
		{name: "keys", arity: 2, flags: flagRead, run: (*conn).handleKeys},
		{name: "dbsize", arity: 1, flags: flagRead, run: (*conn).handleDBSize},
		{name: "flushall", arity: -1, flags: flagWrite, run: (*conn).handleFlushAll},
		{name: "flushdb", arity: -1, flags: flagWrite, run: (*conn).handleFlushAll},

		{name: "multi", arity: 1, run: (*conn).handleMulti},
		{name: "exec", arity: 1, flags: flagImmediate, run: (*conn).handleExec},
		{name: "discard", arity: 1, flags: flagImmediate, run: (*conn).handleDiscard},
		{name: "watch", arity: -2, keys: allKeys, run: (*conn).handleWatch},
		{name: "unwatch", arity: 1, run: (*conn).handleUnwatch, plan: planKeyless(replyOK)},

		{name: "auth", arity: -2, flags: flagNoAuth, run: (*conn).handleAuth},
		{name: "hello", arity: -1, flags: flagNoAuth, run: (*conn).handleHello},
		{name: "quit", arity: -1, flags: flagNoAuth | flagImmediate, run: (*conn).handleQuit},
		{name: "reset", arity: 1, flags: flagNoAuth | flagImmediate, run: (*conn).handleReset},
		{name: "client", arity: -2, run: (*conn).handleClient},
		{name: "ping", arity: -1, plan: planKeyless(replyPing)},
		{name: "echo", arity: 2, plan: planKeyless(replyPing)},
		{name: "select", arity: 2, run: (*conn).handleSelect, plan: planKeyless(replyOK)},
		{name: "time", arity: 1, plan: planKeyless(replyTime)},
		{name: "info", arity: -1, run: (*conn).handleInfo},
		{name: "config", arity: -2, run: (*conn).handleConfig},
		{name: "command", arity: -1, run: (*conn).handleCommand},
	} {
		commands[cmd.name] = cmd
	}
}
