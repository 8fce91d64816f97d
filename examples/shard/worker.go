package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log"
	"strings"
	"time"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

const (
	jobPrefix    = "todo/"
	resultPrefix = "done/"
	// A ring has no change notifications, so a worker polls for new keys.
	pollInterval = 100 * time.Millisecond
)

type result struct {
	Words int             `json:"words"`
	By    keyspace.PeerID `json:"by"`
}

// A worker turns the todo/NAME keys that its peer owns into done/NAME keys.
type worker struct{ peer node.Node }

func (w worker) run(ctx context.Context) {
	for {
		for _, arc := range w.peer.Owned() {
			if err := w.processArc(ctx, arc); err != nil && ctx.Err() == nil {
				log.Printf("cannot process the jobs of arc %v: %v", arc, err)
			}
		}
		select {
		case <-time.After(pollInterval):
		case <-w.peer.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

func (w worker) processArc(ctx context.Context, arc keyspace.Arc) error {
	for job, err := range w.peer.Items(ctx, node.Query{Prefix: jobPrefix, Arc: arc, Values: true}) {
		if err == nil {
			err = w.processJob(ctx, job)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// processJob may run twice for a job: after a crash between its two writes, or while an
// arc changes its owner. The first result is kept.
func (w worker) processJob(ctx context.Context, job node.Item) error {
	value, err := json.Marshal(result{len(bytes.Fields(job.Value)), w.peer.ID()})
	if err != nil {
		return err
	}
	key := resultPrefix + strings.TrimPrefix(job.Key, jobPrefix)
	if _, err := w.peer.Put(ctx, key, value, node.IfAbsent()); err != nil && !errors.Is(err, node.ErrConditionFailed) {
		return err
	}
	if err := w.peer.Delete(ctx, job.Key, node.IfVersion(job.Version)); !errors.Is(err, node.ErrConditionFailed) {
		return err
	}
	return nil
}
