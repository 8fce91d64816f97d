package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/rondo/rondo/node"
)

const keyPrefix = "session/"

// sessions are JSON objects of strings. Each access resets a session's TTL.
type sessions struct {
	ring        node.Node
	idleTimeout time.Duration
}

func (s sessions) create(ctx context.Context) (id string, err error) {
	id = rand.Text()
	_, err = s.ring.Put(ctx, keyPrefix+id, []byte("{}"), node.WithTTL(s.idleTimeout))
	return id, err
}

func (s sessions) read(ctx context.Context, id string) ([]byte, error) {
	// Putting back what was read would renew it too, but could undo another's write.
	if _, err := s.ring.Expire(ctx, keyPrefix+id, node.WithTTL(s.idleTimeout)); err != nil {
		return nil, err
	}
	item, err := s.ring.Get(ctx, keyPrefix+id)
	return item.Value, err
}

func (s sessions) set(ctx context.Context, id, field, value string) error {
	_, err := s.ring.Update(ctx, keyPrefix+id, func(item node.Item, found bool) ([]byte, error) {
		if !found {
			return nil, node.ErrNotFound // a late request must not undo a logout
		}
		fields := map[string]string{}
		if err := json.Unmarshal(item.Value, &fields); err != nil {
			return nil, err
		}
		fields[field] = value
		return json.Marshal(fields)
	}, node.WithTTL(s.idleTimeout))
	return err
}

func (s sessions) delete(ctx context.Context, id string) error {
	return s.ring.Delete(ctx, keyPrefix+id)
}
