//go:build unix

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/rondo/rondo/internal/testutil/cluster"
)

func measureStartup(ctx context.Context, o options) error {
	var singlePeerTimes, eightPeerTimes durations
	for range o.runs {
		err := withCluster(ctx, runTimeout, func(ctx context.Context, c *cluster.Cluster) error {
			startedAt := time.Now()
			if _, err := c.AddAndStart(ctx, 1); err != nil {
				return err
			}
			singlePeerTimes = append(singlePeerTimes, time.Since(startedAt))
			if _, err := c.AddAndStart(ctx, 7); err != nil {
				return err
			}
			client, err := c.Dial(ctx, c.Peers[0])
			if err != nil {
				return err
			}
			defer client.Close()
			err = client.Wait(ctx, len(c.Peers), nil)
			eightPeerTimes = append(eightPeerTimes, time.Since(startedAt))
			return err
		})
		if err != nil {
			return err
		}
	}
	fmt.Printf("%-35s %s\n", fmt.Sprintf("FROM THE FIRST START, %d RUNS", o.runs), durationsHeading)
	fmt.Printf("%-35s %s\n", "a lone peer is ready", singlePeerTimes.formatWithTarget(2*time.Second))
	fmt.Printf("%-35s %s\n", "eight peers are settled", eightPeerTimes.formatWithTarget(5*time.Second))
	return nil
}
