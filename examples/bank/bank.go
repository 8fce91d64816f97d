package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/rondo/rondo/node"
)

const accountPrefix, transferPrefix = "account/", "transfer/"

var (
	errInsufficientFunds = errors.New("insufficient funds")
	errReusedID          = errors.New("the ID belongs to a different transfer")
)

type bank struct{ ring node.KV }

func (b bank) openAccount(ctx context.Context, name string, balance int64) error {
	_, err := b.ring.Put(ctx, accountPrefix+name, strconv.AppendInt(nil, balance, 10), node.IfAbsent())
	if errors.Is(err, node.ErrConditionFailed) {
		return fmt.Errorf("account %q already exists", name)
	}
	return err
}

// transferFunds stores a record under id in the same transaction. A repetition finds it and changes
// nothing, so it is safe after node.ErrOutcomeUnknown.
func (b bank) transferFunds(ctx context.Context, id, from, to string, amount int64) error {
	recordKey, record := transferPrefix+id, fmt.Sprintf("%d from %q to %q", amount, from, to)
	return b.ring.Txn(ctx, func(tx *node.Tx) error {
		if err := tx.Prefetch(recordKey, accountPrefix+from, accountPrefix+to); err != nil {
			return err
		}
		switch earlier, err := tx.Get(recordKey); {
		case err == nil && string(earlier.Value) != record:
			return fmt.Errorf("%w: %s", errReusedID, earlier.Value)
		case !errors.Is(err, node.ErrNotFound):
			return err
		}
		// An error discards all writes, so the debit cannot commit without the credit.
		return errors.Join(addToBalance(tx, from, -amount), addToBalance(tx, to, amount), tx.Put(recordKey, []byte(record)))
	})
}

func addToBalance(tx *node.Tx, name string, amount int64) error {
	_, err := tx.Get(accountPrefix + name) // Increment would create a missing account
	var balance int64
	if err == nil {
		balance, err = tx.Increment(accountPrefix+name, amount)
	}
	if err == nil && balance < 0 {
		err = errInsufficientFunds
	}
	if err != nil {
		return fmt.Errorf("account %q: %w", name, err)
	}
	return nil
}

// readBalances reads all the accounts at one instant, so that no transfer is half counted.
func (b bank) readBalances(ctx context.Context, names ...string) (balances []int64, total int64, err error) {
	gets := make([]node.Op, len(names))
	for i, name := range names {
		gets[i] = node.Op{Kind: node.OpGet, Key: accountPrefix + name}
	}
	if err := b.ring.AtomicBatch(ctx, gets); err != nil {
		return nil, 0, err
	}
	for i, get := range gets {
		balance, err := strconv.ParseInt(string(get.Item.Value), 10, 64)
		if err := cmp.Or(get.Err, err); err != nil {
			return nil, 0, fmt.Errorf("account %q: %w", names[i], err)
		}
		balances, total = append(balances, balance), total+balance
	}
	return balances, total, nil
}
