package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/cli/txnjson"
	"github.com/rondo/rondo/node"
)

func newTxnCommand() *cli.Command {
	return &cli.Command{
		Name:      "txn",
		Usage:     "read and write several keys atomically",
		ArgsUsage: "[FILE]",
		Description: `Reads JSON from FILE, or from standard input if FILE is omitted or is -:
  {"if":   [{"key": "a", "version": "3-17"}, {"key": "b", "absent": true},
            {"key": "c", "value": "x"}],
   "then": [{"op": "put", "key": "b", "value": "1", "ttl": "30s"},
            {"op": "incr", "key": "n", "by": 5},
            {"op": "del", "key": "a"}, {"op": "get", "key": "c"}]}
If a condition fails, nothing changes and the exit code is 1. Binary data goes in
"key_base64" and "value_base64".`,
		Flags:  newClientFlags(overallTimeout),
		Action: runTxn,
	}
}

func runTxn(ctx context.Context, c *cli.Command) error {
	transaction, err := readTransaction(c)
	if err != nil {
		return err
	}
	return withRing(ctx, c, func(ctx context.Context, ring node.Node) error {
		err := transaction.Run(ctx, ring)
		if failure, ok := errors.AsType[*txnjson.Failure](err); ok {
			return errors.Join(err, printResult(c, map[string]any{"failed": failure}, describeNothing))
		}
		if err != nil {
			return err
		}
		return printResult(c, txnjson.NewResponse(transaction), func(r *report) { describeTxnResults(r, transaction.Operations()) })
	})
}

func readTransaction(c *cli.Command) (*txnjson.Transaction, error) {
	file, _, err := openInputFile(c, "the transaction")
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	transaction, err := txnjson.Parse(file, nil)
	if err != nil {
		return nil, usageError{err}
	}
	return transaction, nil
}

func describeTxnResults(r *report, ops []node.Op) {
	if len(ops) == 0 {
		return
	}
	rows := make([]row, len(ops))
	for i, op := range ops {
		version, result := op.Item.Version.String(), "stored"
		switch {
		case op.Err != nil:
			version, result = "-", "not found"
		case op.Kind == node.OpGet:
			result = strconv.Quote(string(op.Item.Value))
		case op.Kind == node.OpIncrement:
			result = fmt.Sprint(op.Sum)
		case op.Kind == node.OpDelete:
			version, result = "-", "deleted"
		}
		rows[i] = row{txnjson.OpName(op.Kind), r.formatKey(op.Key), version, result}
	}
	r.writeTable(row{"OP", "KEY", "VERSION", "RESULT"}, rows)
}
