package node

import (
	"context"
	"errors"
	"slices"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/kv"
)

func (k *kvClient) Update(ctx context.Context, key string, change func(Item, bool) ([]byte, error), options ...WriteOption) (Version, error) {
	collected := collectOptions(options)
	if collected.isConditional() {
		return Version{}, apierror.Invalidf("conditional options are not allowed in Update; check the item in the change function")
	}
	if collected.countExpiryOptions() == 0 {
		options = append(slices.Clip(options), KeepTTL())
	}
	steps, err := k.transact(ctx, kv.OptionsFrom(ctx), func(tx *Tx) error {
		item, err := tx.Get(key)
		found := err == nil
		if !found && !errors.Is(err, ErrNotFound) {
			return err
		}
		item.Key = key
		value, err := change(item, found)
		if err != nil {
			return err
		}
		return tx.Put(key, value, options...)
	})
	if err != nil {
		return Version{}, err
	}
	return steps[0].Result.Version, nil
}
