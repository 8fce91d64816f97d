package main

import (
	"context"
	"encoding/json"
	"errors"
	"unicode/utf8"

	"github.com/rondo/rondo/node"
)

var errFenced = errors.New("a later holder of the lock has used the document")

// A document is what the lock protects. It remembers the greatest token that it
// has seen, and rejects lower ones. This one lives in the ring, but a row of a
// database can do the same.
type document struct {
	ring node.Node
	key  string
}

type contents struct {
	Fence node.Version `json:"fence"`
	Text  string       `json:"text"`
}

// read raises the fence too, or a former holder could still change what was read.
func (d document) read(ctx context.Context, token node.Version) (text string, err error) {
	err = d.update(ctx, token, func(c *contents) { text = c.Text })
	return text, err
}

func (d document) write(ctx context.Context, token node.Version, text string) error {
	if !utf8.ValidString(text) {
		return errors.New("a document must be UTF-8") // JSON would silently change it
	}
	return d.update(ctx, token, func(c *contents) { c.Text = text })
}

func (d document) update(ctx context.Context, token node.Version, modify func(*contents)) error {
	_, err := d.ring.Update(ctx, d.key, func(item node.Item, found bool) ([]byte, error) {
		var c contents
		if found {
			if err := json.Unmarshal(item.Value, &c); err != nil {
				return nil, err
			}
		}
		if token.Compare(c.Fence) < 0 {
			return nil, errFenced
		}
		c.Fence = token
		modify(&c)
		return json.Marshal(c)
	})
	return err
}
