package router

import "testing"

func TestReadsPreferBurstUntilDurationOrLeadLimit(t *testing.T) {
	ls := peerLoads{}
	prefersBurst := func(attempts int) bool {
		for ls["busy"].attempts < attempts {
			ls.add("busy", 0)
		}
		return ls.cost("busy", burstDuration-1) < ls.cost("idle", burstDuration-1)
	}
	if !prefersBurst(1) || ls.cost("busy", burstDuration) <= ls.cost("idle", burstDuration) {
		t.Error("expected the burst to be preferred for exactly burstDuration")
	}
	if !prefersBurst(maxBurstLead-1) || prefersBurst(maxBurstLead) {
		t.Error("expected the burst preference to end at maxBurstLead attempts")
	}
	for range maxBurstLead {
		ls.remove("busy")
	}
	if len(ls) != 0 {
		t.Errorf("loads = %v, expected empty", ls)
	}
}
