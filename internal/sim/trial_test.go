package sim

import (
	"bytes"
	"runtime"
	"testing"
)

// regressionSeeds lists every seed that has ever failed. A change to the protocol may give a seed another schedule.
var regressionSeeds = []uint64{
	32, 42, 136, 142, 145, 154, 192, 196, 215, 242, 254, 297, 405, 477, 502, 790, 1414, 1472,
	413, 704, 1563, 1707, 1801, 2411, 2470, 3284, 3509, 3992, 4437, 4608, 4864, 57,
	3591, 4222, 4712, 6184, 8838, 9698, 10018, 10258, 10313, 11832, 30224, 71265, 8401,
	31, 245, 568, 926, 1330, 1769, 2008, 2132, 2296, 2410, 2733, 3102, 4587, 7704, 11987, 13155, 13271, 14255, 2648, 3661,
	15307, 15821, 18328, 20965, 21095, 23582, 26412, 31341, 31432, 33915, 37425, 42747, 45430, 46225, 47374, 5094, 8620, 26591, 35708,
	567, 843, 859, 1495, 1669,
}

// scripts/planted-bugs.sh runs this test, and expects it to catch each bug that has no scenario test.
func TestTrials(t *testing.T) {
	count := uint64(300)
	if testing.Short() {
		count = 40
	}
	var total Result
	RunTrials(1, count, runtime.GOMAXPROCS(0), func(result Result, err error) bool {
		if err != nil {
			t.Error(err)
		}
		total.Faults += result.Faults
		total.Answered += result.Answered
		return err == nil
	})
	if !t.Failed() && (total.Faults < 5*int(count) || total.Answered < 20*int(count)) {
		t.Errorf("the trials had too few faults or requests: %+v", total)
	}
}

func TestRegressionSeeds(t *testing.T) {
	for _, seed := range regressionSeeds {
		if _, err := RunTrial(seed, nil); err != nil {
			t.Error(err)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(10) {
		var first, second bytes.Buffer
		untraced, _ := RunTrial(seed, nil)
		traced, _ := RunTrial(seed, &first)
		_, _ = RunTrial(seed, &second)
		if untraced != traced || first.Len() == 0 || !bytes.Equal(first.Bytes(), second.Bytes()) {
			t.Errorf("seed %d ran differently: %+v, and then %+v", seed, untraced, traced)
		}
	}
}
