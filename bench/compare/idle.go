//go:build linux

package main

import (
	"fmt"
	"time"
)

// Targets for an idle peer, in percent of a core and in MiB.
const (
	smallRing        = 5
	smallRingCPU     = 0.5
	largeRingCPU     = 1
	idleMemoryTarget = 45
)

// A peer keeps gossiping for a while after the last change.
const quiescenceTime = 20 * time.Second

func measureIdle(h *harness) {
	r, window := h.newRing(onDisk, h.idlePeers, false), max(2*h.duration(), 10*time.Second)
	h.addSetting("Empty peers on disk, with no client, from %v after they settled. CPU is their mean over %v, "+
		"and memory the resident size of the largest, which has both gateways.", quiescenceTime, window)
	h.sleep(quiescenceTime)
	cpuTarget, memoryTarget := target{upperBound: smallRingCPU}, target{upperBound: idleMemoryTarget}
	if h.idlePeers > smallRing {
		cpuTarget, memoryTarget = target{upperBound: largeRingCPU}, target{}
	}
	cpu := &probe{name: "Rondo", run: func() sample {
		start, before := time.Now(), readCPUTime(r.peers...)
		h.sleep(window)
		return sample{value: 100 * (readCPUTime(r.peers...) - before).Seconds() / time.Since(start).Seconds() / float64(len(r.peers))}
	}}
	memory := &probe{name: "Rondo", run: func() sample { return sample{value: readMaxMemory("VmRSS", r.peers...)} }}
	name := fmt.Sprintf(" of a peer in a ring of %d", h.idlePeers)
	h.measure(row{name: "CPU" + name, unit: "% of a core", rondo: cpu, target: cpuTarget},
		row{name: "memory" + name, unit: " MiB", rondo: memory, target: memoryTarget})
}
