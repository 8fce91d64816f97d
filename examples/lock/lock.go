package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/rondo/rondo/node"
)

const retryInterval = 20 * time.Millisecond

var errLockLost = errors.New("lost the lock")

// A lock is a key that exists while a process holds it. Its TTL releases it if that process crashes.
type lock struct {
	ring node.Node
	key  string
	ttl  time.Duration
}

// hold waits for the lock, and keeps it while work runs. The token is greater
// than that of every earlier holder. Work's context ends if the lock is lost, but
// a process that was paused detects that too late: only the token is safe.
func (l lock) hold(ctx context.Context, work func(ctx context.Context, token node.Version) error) error {
	token, err := l.acquire(ctx)
	if err != nil {
		return err
	}
	workCtx, cancelWork := context.WithCancelCause(ctx)
	defer cancelWork(nil)
	done := make(chan error, 1)
	go func() { done <- work(workCtx, token) }()

	// Renewing is a write, so the key's version becomes greater than the token.
	for version := token; ; {
		select {
		case err := <-done:
			l.release(ctx, version)
			return err
		case <-time.After(l.ttl / 3):
		}
		version, err = l.ring.Expire(ctx, l.key, node.IfVersion(version), node.WithTTL(l.ttl))
		if err != nil {
			cancelWork(errLockLost)
			if workErr := <-done; workErr != nil {
				return fmt.Errorf("%w (%w): %w", errLockLost, err, workErr)
			}
			return nil
		}
	}
}

func (l lock) acquire(ctx context.Context) (node.Version, error) {
	for {
		token, err := l.ring.Put(ctx, l.key, nil, node.IfAbsent(), node.WithTTL(l.ttl))
		if !errors.Is(err, node.ErrConditionFailed) {
			return token, err
		}
		time.Sleep(retryInterval)
	}
}

// release also works after an interrupt. If it fails, the TTL frees the lock.
func (l lock) release(ctx context.Context, version node.Version) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.ttl)
	defer cancel()
	// Without the condition, this could free the lock of the next holder.
	if err := l.ring.Delete(ctx, l.key, node.IfVersion(version)); err != nil {
		log.Printf("releasing %s: %v", l.key, err)
	}
}
