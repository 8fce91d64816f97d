package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/rondo/rondo/node"
)

func describeMissing(r *report, missing []node.MissingPeer) {
	if len(missing) == 0 {
		return
	}
	var rows []row
	for _, m := range missing {
		since := fmt.Sprintf("%s (%s)", m.Since.UTC().Format(time.RFC3339), humanize.Time(m.Since))
		rows = append(rows, row{r.formatPeer(m.Peer), since, m.Cause, cmp.Or(joinFormatted(m.Addrs, ", ", trimPeerID), "unknown")})
	}
	r.startParagraph()
	r.writeTable(row{"MISSING PEER", "SINCE", "CAUSE", "ADDRESSES"}, rows)
}

// describeAdvice puts each command on its own line, so that it can be copied.
func describeAdvice(r *report, advice []string) {
	if len(advice) > 0 {
		r.startParagraph()
	}
	for _, sentence := range advice {
		r.writeLine("%s", strings.Replace(sentence, ": rondo ", ":\n  rondo ", 1))
	}
}

// formatFaults summarizes what is wrong with ring, or returns "".
func formatFaults(ring node.Ring) string {
	var faults []string
	if ring.Degraded {
		faults = append(faults, "degraded")
	}
	if len(ring.Missing) > 0 {
		faults = append(faults, formatCount(len(ring.Missing), "peer")+" missing")
	}
	for _, state := range []string{"disk full", "memory full", "disk slow"} {
		count := 0
		for _, p := range ring.Peers {
			if p.State == state {
				count++
			}
		}
		if count > 0 {
			faults = append(faults, state+" at "+formatCount(count, "peer"))
		}
	}
	if len(ring.Relays) > 0 {
		faults = append(faults, "a relay is a single point of failure")
	}
	return strings.Join(faults, ", ")
}

func selectRingColor(ring node.Ring) textAttribute {
	switch {
	case ring.Degraded:
		return red
	case !ring.Settled || formatFaults(ring) != "":
		return yellow
	default:
		return green
	}
}
