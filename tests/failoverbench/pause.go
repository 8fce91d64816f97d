//go:build unix

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
)

// With this many keys, the paused peer is the owner of some and a holder of more.
const probeKeyCount = 32

// openGateway lets reads enter at the peer that will be paused.
func openGateway(ctx context.Context, r *ring) error {
	p := r.Peers[0]
	r.gateway = testutil.FreeAddress()
	p.Flags = append(p.Flags, "--http", r.gateway)
	return errors.Join(p.Stop(ctx), cluster.Start(ctx, p), r.waitForConvergence(ctx))
}

// pauseAndProbe pauses a peer that has leases, and overwrites its keys. When it resumes,
// reads of them are already waiting in its sockets.
func pauseAndProbe(ctx context.Context, r *ring) error {
	p := r.Peers[0]
	if err := r.putProbes(ctx, "old"); err != nil {
		return err
	}
	checkReads, err := r.sendProbeReads()
	if err != nil {
		return err
	}
	if err := errors.Join(checkReads("old"), p.Pause(), r.putProbes(ctx, "new"), testutil.Sleep(ctx, pauseDuration)); err != nil {
		return err
	}
	checkReads, err = r.sendProbeReads()
	if err != nil {
		return err
	}
	return errors.Join(p.Resume(), checkReads("new"))
}

func (r *ring) putProbes(ctx context.Context, value string) error {
	for i := range probeKeyCount {
		if _, err := r.survivor.Put(ctx, fmt.Sprint("probe", i), []byte(value)); err != nil {
			return err
		}
	}
	return nil
}

// sendProbeReads sends a read of each key, and returns a function that checks the responses.
func (r *ring) sendProbeReads() (checkReads func(value string) error, err error) {
	conns := make([]net.Conn, probeKeyCount)
	for i := range conns {
		conns[i], err = net.DialTimeout("tcp", r.gateway, time.Minute)
		if err != nil {
			return nil, err
		}
		_, err = fmt.Fprintf(conns[i], "GET /v1/keys/probe%d HTTP/1.1\r\nHost: %s\r\n\r\n", i, r.gateway)
		if err := errors.Join(err, conns[i].SetDeadline(time.Now().Add(time.Minute))); err != nil {
			return nil, err
		}
	}
	return func(value string) (err error) {
		for _, conn := range conns {
			err = errors.Join(err, expectBody(conn, value), conn.Close())
		}
		return err
	}, nil
}

func expectBody(conn net.Conn, expected string) error {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	if err == nil && string(got) != expected {
		return fmt.Errorf("a read at the paused peer returned %s with %q, expected %q", response.Status, got, expected)
	}
	return err
}
