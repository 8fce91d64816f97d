//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/cli/loadgen"
)

// cliGetTarget is in milliseconds, from start to exit.
const cliGetTarget = 30

func (p pair) runRondo(args ...string) []byte {
	return p.runCommand("rondo", append(args, "--peer", p.listen)...)
}

// measureCommands times the command line, and SCAN.
func (p pair) measureCommands() {
	p.measure(row{name: "rondo get, start to exit", unit: " ms", target: target{upperBound: cliGetTarget}, rondo: &probe{name: "Rondo", run: p.timeGet}})

	backup := filepath.Join(p.createTempDirectory(), "backup.jsonl")
	abortOnError(os.WriteFile(backup, p.runRondo("export"), 0o600))
	p.measure(row{"SCAN, COUNT 1000", " keys/s", p.newScanProbe("Rondo", p.resp), []*probe{p.newScanProbe("Valkey", p.valkey)}, target{}})
	for _, args := range [][]string{{"keys"}, {"export"}, {"import", backup}, {"check"}} {
		printsKeys := args[0] == "keys" || args[0] == "export"
		p.measure(row{name: "rondo " + args[0], unit: " keys/s", rondo: p.newAllKeysProbe("Rondo", printsKeys, func() []byte { return p.runRondo(args...) })})
	}
}

func (p pair) timeGet() sample {
	result := loadgen.Run(p.ctx, loadgen.Plan{Clients: 1, Duration: p.duration()}, func(int) loadgen.RequestFunc {
		return func(context.Context) (loadgen.Kind, error) {
			return loadgen.Read, p.newCommand("rondo", "get", p.workload.Key(0), "--peer", p.listen).Run()
		}
	})
	all := result.All()
	abortOnError(result.FirstError)
	return sample{value: milliseconds(all.Quantile(0.5)), p99: all.Quantile(0.99)}
}

func (p pair) newScanProbe(name, address string) *probe {
	host, port, _ := net.SplitHostPort(address)
	return p.newAllKeysProbe(name, true, func() []byte {
		return p.runCommand("valkey-cli", "-h", host, "-p", port, "--scan", "--count", "1000")
	})
}

// newAllKeysProbe times a command. One that lists must print a line for each key.
func (p pair) newAllKeysProbe(name string, printsKeys bool, run func() []byte) *probe {
	return &probe{name: name, run: func() sample {
		start := time.Now()
		out := run()
		elapsed := time.Since(start)
		if lines := bytes.Count(out, []byte("\n")); printsKeys && lines < p.workload.Keys {
			abortOnError(fmt.Errorf("listed %d of %d keys", lines, p.workload.Keys))
		}
		return sample{value: float64(p.workload.Keys) / elapsed.Seconds()}
	}}
}

func (p pair) measureInterfaces() {
	abortOnError(p.runScoped(func() {
		transport := &http.Transport{MaxIdleConnsPerHost: manyClients.clients}
		p.addCleanup(transport.CloseIdleConnections)
		gatewayStore := httpStore{&http.Client{Transport: transport, Timeout: respTimeout}, "http://" + p.http + "/v1/keys/"}
		dialedStore := loadgen.Ring{Node: p.dial(p.listen)}
		for _, op := range operations {
			workload := op.applyTo(p.workload)
			valkey := p.newRESPProbe("Valkey", p.valkey, workload)
			p.measure(newComparisonRow("HTTP "+op.name, p.newLoadProbe("Rondo", workload, manyClients.clients, gatewayStore), valkey, 0),
				newComparisonRow("Go dialled "+op.name, p.newLoadProbe("Rondo", workload, manyClients.clients, dialedStore), valkey, 0))
		}
	}))
}

// measureEmbedded has a ring of its own, so that there are still three peers.
func (p pair) measureEmbedded() {
	const name = "Go embedded "
	if !slices.ContainsFunc(operations[:], func(op operation) bool { return p.only.MatchString(name + op.name) }) {
		return
	}
	r := p.newRing(p.mode, 2, false)
	store := loadgen.Ring{Node: r.startEmbeddedPeer()}
	r.waitForConvergence(3)
	r.fill(p.workload)
	for _, op := range operations {
		workload := op.applyTo(p.workload)
		p.measure(newComparisonRow(name+op.name, p.newLoadProbe("Rondo", workload, manyClients.clients, store), p.newRESPProbe("Valkey", p.valkey, workload), 0))
	}
}

type httpStore struct {
	client *http.Client
	base   string
}

func (h httpStore) Get(ctx context.Context, key string) error {
	return h.do(ctx, http.MethodGet, key, nil)
}

func (h httpStore) Put(ctx context.Context, key string, value []byte) error {
	return h.do(ctx, http.MethodPut, key, bytes.NewReader(value))
}

func (h httpStore) do(ctx context.Context, method, key string, body io.Reader) error {
	request, err := http.NewRequestWithContext(ctx, method, h.base+key, body)
	if err != nil {
		return err
	}
	response, err := h.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s got %s", method, key, response.Status)
	}
	return err
}
