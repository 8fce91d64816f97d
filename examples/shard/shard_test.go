//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rondo/rondo/examples/internal/harness"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

// jobsPerRound is enough for nearly every round to reach every instance.
const jobsPerRound = 16

func TestMain(m *testing.M) { harness.Main(m, main) }

// submitJobs puts jobs of 0, 1, 2… words, and returns their results by key once the jobs are gone.
func submitJobs(ctx context.Context, ring node.Node, batch string) (map[string]result, error) {
	jobs := make([]node.Op, jobsPerRound)
	for i := range jobs {
		jobs[i] = node.Op{Kind: node.OpPut, Key: fmt.Sprint(jobPrefix, batch, "/", i), Value: []byte(strings.Repeat("word ", i))}
	}
	ring.Batch(ctx, jobs)
	results := map[string]result{}
	for words, job := range jobs {
		if job.Err != nil {
			return nil, job.Err
		}
		item, err := waitForResult(ctx, ring, strings.TrimPrefix(job.Key, jobPrefix))
		if err != nil {
			return nil, err
		}
		var got result
		if err := json.Unmarshal(item.Value, &got); err != nil || got.Words != words {
			return nil, fmt.Errorf("%s gave %s, expected %d words", job.Key, item.Value, words)
		}
		results[job.Key] = got
	}
	return results, nil
}

func waitForResult(ctx context.Context, ring node.Node, name string) (node.Item, error) {
	err := testutil.Poll(ctx, func() error {
		if _, err := ring.Get(ctx, jobPrefix+name); !errors.Is(err, node.ErrNotFound) {
			return errors.Join(fmt.Errorf("job %s still exists", name), err)
		}
		return nil
	})
	if err != nil {
		return node.Item{}, err
	}
	return ring.Get(ctx, resultPrefix+name)
}

func TestOwnersProcessJobsThroughRestartsAndCrash(t *testing.T) {
	ring := harness.StartRing(t, harness.BuildProgramCommand()...)
	ring.RunWithFaults(2, func(ctx context.Context, client, round int) error {
		_, err := submitJobs(ctx, ring, fmt.Sprint(client, "/", round))
		return err
	})

	// An instance may briefly keep processing an arc that it has just lost.
	attemptCount := 0
	ring.WaitUntil(func() error {
		attemptCount++
		results, err := submitJobs(ring.Ctx, ring, fmt.Sprint("settled/", attemptCount))
		ring.RequireNoError(err)
		for key, got := range results {
			if lookup, err := ring.Lookup(ring.Ctx, key); err != nil || got.By != lookup.Owner {
				return errors.Join(fmt.Errorf("%v processed %s, which %v owns", got.By, key, lookup.Owner), err)
			}
		}
		return nil
	})

	// A job that runs again, as after a crash between its writes, leaves its result alone.
	first, err := waitForResult(ring.Ctx, ring, "0/0/1")
	ring.RequireNoError(err)
	_, err = submitJobs(ring.Ctx, ring, "0/0")
	ring.RequireNoError(err)
	if again, err := waitForResult(ring.Ctx, ring, "0/0/1"); err != nil || again.Version != first.Version {
		t.Errorf("the result went from version %v to %v (%v)", first.Version, again.Version, err)
	}
}
