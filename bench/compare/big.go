//go:build linux

package main

import (
	"syscall"
	"time"

	"github.com/rondo/rondo/internal/cli/loadgen"
)

const (
	million       = 1_000_000
	memoryTarget  = 250 // MiB in memory, for a million keys
	restartTarget = 2   // seconds
	// restartKeyCount is enough keys to fall on every owner.
	restartKeyCount = 100
)

func measureBig(h *harness) {
	workload := newStandardWorkload(h.bigKeys)
	var valkeyMemory float64
	abortOnError(h.runScoped(func() {
		p, _ := h.startValkey(workload)
		valkeyMemory = readMaxMemory("VmRSS", p)
	}))
	h.addSetting("Three peers, %d keys of 100 bytes. Memory is the resident size of the largest, %d s after the last put. A restart "+
		"ends when that peer has served %d gets. A joiner has its share at %.0f%% of what it holds once settled; "+
		"until then %d requests a second, 90%% of them gets, go through another peer.",
		workload.Keys, h.seconds, restartKeyCount, 100*shareThreshold, moderateRate)
	for _, m := range modes {
		abortOnError(h.runScoped(func() {
			r := h.newRing(m, 3, false)
			start := time.Now()
			r.fill(workload)
			h.measure(row{name: "filling, " + string(m), unit: " keys/s", rondo: newFixedProbe("Rondo", float64(workload.Keys)/time.Since(start).Seconds())})
			r.measureMemory(valkeyMemory)
			r.measureJoins(workload)
			if m == onDisk {
				r.measureRestarts(workload)
			}
		}))
	}
}

func (r *ring) measureMemory(valkey float64) {
	r.sleep(r.duration())
	name := "resident size, " + string(r.mode)
	now := row{name: name, unit: " MiB", rondo: newFixedProbe("Rondo", readMaxMemory("VmRSS", r.peers...))}
	peak := row{name: name + ", peak", unit: " MiB", rondo: newFixedProbe("Rondo", readMaxMemory("VmHWM", r.peers...))}
	if r.mode == onDisk {
		r.measure(now, peak)
		return
	}
	compared := row{name + ", compared", " MiB", now.rondo, []*probe{newFixedProbe("Valkey", valkey)}, target{}}
	if r.bigKeys == million {
		now.target.upperBound = memoryTarget
	}
	r.measure(now, compared, peak)
}

func (r *ring) measureRestarts(workload loadgen.Workload) {
	for i, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		name := [...]string{"restart after a stop", "restart after kill -9"}[i]
		if !r.only.MatchString(name) {
			continue
		}
		var times []float64
		for range r.rounds {
			times = append(times, r.restart(signal, workload).Seconds())
		}
		r.measure(row{name: name, unit: " s", rondo: newFixedProbe("Rondo", times...), target: target{upperBound: restartTarget}})
	}
}

func (r *ring) restart(signal syscall.Signal, workload loadgen.Workload) time.Duration {
	r.peers[0].stop(signal)
	start := time.Now()
	r.peers[0] = r.startProcess("rondo", r.peers[0].cmd.Args[1:]...)
	r.waitForAddress(r.peers[0])
	conn := r.dialRESP(r.resp)
	for i := range min(restartKeyCount, workload.Keys) {
		abortOnError(conn.Get(r.ctx, workload.Key(i)))
	}
	elapsed := time.Since(start)
	r.waitForConvergence(len(r.peers))
	return elapsed
}
