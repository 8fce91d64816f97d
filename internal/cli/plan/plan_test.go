package plan

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
)

func simulate(t *testing.T, params Params, servers string, count int) (Result, error) {
	t.Helper()
	keys, err := GenerateKeys(count)
	if err != nil {
		t.Fatal(err)
	}
	params.Servers, err = ParseServers(servers, params.Scheme)
	if err != nil {
		t.Fatal(err)
	}
	return params.Simulate(t.Context(), keys)
}

func mustSimulate(t *testing.T, params Params, servers string, count int) Result {
	t.Helper()
	result, err := simulate(t, params, servers, count)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func isWithinTolerance(got, expected, tolerance float64) bool {
	return math.Abs(got/expected-1) <= tolerance
}

func TestRingsMoveAboutTheNewServersShare(t *testing.T) {
	for _, scheme := range []string{"ring", "ketama", "rondo"} {
		result := mustSimulate(t, Params{Scheme: scheme, Add: 1}, "100", 100_000)
		if !isWithinTolerance(result.MovedFraction, 1.0/101, 0.25) || !isWithinTolerance(result.IdealFraction, 1.0/101, 1e-9) || result.Moved != result.Servers[100].After {
			t.Errorf("%s: moved %d, of which %d to the new server; ideally %v", scheme, result.Moved, result.Servers[100].After, result.IdealFraction)
		}
	}
}

func TestRemovingMovesOnlyTheLastServersKeys(t *testing.T) {
	result := mustSimulate(t, Params{Scheme: "ring", Remove: 2, Copies: 2}, "a,d,b,c,e", 1000)
	c, e := result.Servers[3], result.Servers[4]
	if c.Name != "c" || c.After+e.After != 0 || result.Moved != c.Before+e.Before || result.MovedFraction != float64(result.Moved)/2000 {
		t.Errorf("%+v", result)
	}
}

func TestNoKeysMoveWithoutChange(t *testing.T) {
	for _, scheme := range Schemes() {
		result, total, maxLoad := mustSimulate(t, Params{Scheme: scheme}, "10", 1000), 0, 0
		for _, load := range result.Servers {
			total, maxLoad = total+load.After, max(maxLoad, load.After)
		}
		if result.Moved != 0 || total != 1000 || !isWithinTolerance(result.MaxOverMean, float64(maxLoad)/100, 1e-9) || result.MaxOverMeanBefore != result.MaxOverMean {
			t.Errorf("%+v", result)
		}
	}
}

func TestEveryServerCanBeReplaced(t *testing.T) {
	for _, scheme := range Schemes() {
		// server-1 is the name that the added server would otherwise get.
		if result := mustSimulate(t, Params{Scheme: scheme, Add: 1, Remove: 1}, "server-1", 50); result.Moved != 50 {
			t.Errorf("%+v", result)
		}
	}
}

func TestDiagramKeysPrecedeTheirOwnersPoints(t *testing.T) {
	keys, _ := GenerateKeys(200)
	for _, scheme := range []string{"ring", "ketama", "libmemcached"} {
		diagram, err := Params{Scheme: scheme, Servers: newServers(5, nil)}.BuildDiagram(t.Context(), keys, keys.count)
		if err != nil {
			t.Fatal(err)
		}
		for _, dot := range diagram.Dots {
			next := max(0, slices.IndexFunc(diagram.Points, func(point Marker) bool { return point.At >= dot.At }))
			if diagram.Points[next].Server != dot.Server {
				t.Fatalf("%s: key %+v precedes point %+v", scheme, dot, diagram.Points[next])
			}
		}
	}
}

func TestBoundedFillsServersToTheBound(t *testing.T) {
	result := mustSimulate(t, Params{Scheme: "bounded", VNodes: 2, MaxLoad: 1.1, Remove: 5}, "25", 10_000)
	if !isWithinTolerance(result.MaxOverMeanBefore, 1.1, 1e-9) || !isWithinTolerance(result.MaxOverMean, 1.1, 1e-9) {
		t.Errorf("MaxOverMeanBefore = %v, MaxOverMean = %v, expected 1.1", result.MaxOverMeanBefore, result.MaxOverMean)
	}
}

func TestRondoBalancesCopiesByWeight(t *testing.T) {
	result := mustSimulate(t, Params{Scheme: "rondo", Copies: 3, Remove: 2}, "big=2,a,b,c,d,e,f,g,h,i,j", 200_000)
	// The keys are a sample of the ring, which adds a little to the bound of 1.05.
	if big := result.Servers[0]; result.MaxOverMean > 1.06 || !isWithinTolerance(float64(big.After), 3*200_000*2/10, 0.06) {
		t.Errorf("%+v", result)
	}
}

func TestMoreCopiesThanServers(t *testing.T) {
	for _, scheme := range []string{"ring", "ketama", "rondo"} {
		result := mustSimulate(t, Params{Scheme: scheme, Copies: 3, Add: 1}, "1", 100)
		if result.Moved != 100 || result.MaxOverMean != 1 || result.IdealFraction != 0.5 {
			t.Errorf("%+v", result)
		}
	}
}

func TestEveryStageCanBeCanceled(t *testing.T) {
	keys, _ := GenerateKeys(2 * keysPerProgressReport)
	for _, stage := range []string{"choosing positions", "balancing", "placing keys"} {
		ctx, cancel := context.WithCancel(t.Context())
		params := Params{Scheme: "rondo", VNodes: 2, Servers: newServers(20, nil), Progress: func(_ float64, currentStage string) {
			if ctx.Err() != nil {
				t.Errorf("canceled in stage %q, but stage %q reported progress", stage, currentStage)
			}
			if currentStage == stage {
				cancel()
			}
		}}
		if _, err := params.Simulate(ctx, keys); !errors.Is(err, context.Canceled) {
			t.Errorf("canceled in stage %q: got %v, expected context.Canceled", stage, err)
		}
		cancel()
	}
}

func TestReachingMaxTicksSetsUnsettled(t *testing.T) {
	params := Params{Scheme: "rondo", VNodes: 2}
	if mustSimulate(t, params, "20", 1).Unsettled {
		t.Error("Unsettled = true for 20 servers, expected false")
	}
	defer func(original int) { maxTicks = original }(maxTicks)
	maxTicks = 2
	if !mustSimulate(t, params, "20", 1).Unsettled {
		t.Error("Unsettled = false with maxTicks = 2, expected true")
	}
}

func TestInvalidParametersAreRejected(t *testing.T) {
	for expected, params := range map[string]Params{
		"unknown scheme":       {Scheme: "jump"},
		"unknown hash":         {Scheme: "ring", Hash: "crc"},
		"hashes with md5":      {Scheme: "ketama", Hash: "sha1"},
		"takes no number":      {Scheme: "modulo", VNodes: 5},
		"takes no weights":     {Scheme: "modulo"},
		"only one copy":        {Scheme: "bounded", Copies: 2},
		"no bound":             {Scheme: "ring", MaxLoad: 1.1},
		"below the mean":       {Scheme: "rondo", MaxLoad: 0.05},
		"1.01 or more":         {Scheme: "rondo", MaxLoad: 1},
		"-1 virtual nodes":     {Scheme: "rondo", VNodes: -1},
		"99 copies":            {Scheme: "ring", Copies: 99},
		"cannot add":           {Scheme: "ring", Add: math.MaxInt},
		"remove 3 of 2":        {Scheme: "ring", Remove: 3, Add: 5},
		"remove all":           {Scheme: "ring", Remove: 2},
		"1024 points a server": {Scheme: "rondo", VNodes: 1000},
		"16777216 in all":      {Scheme: "ring", VNodes: 6e6},
	} {
		if _, err := simulate(t, params, "a,b=2", 1); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%+v gives %v, expected an error with %q", params, err, expected)
		}
	}
}
