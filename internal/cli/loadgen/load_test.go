package loadgen

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

func TestQuantileErrorIsBounded(t *testing.T) {
	for d := time.Duration(1); d < 4*time.Minute; d += d/7 + 1 {
		var h Histogram
		h.Record(d)
		h.Record(time.Hour)
		if got := h.Quantile(0.5); got < d || got > d+d/64 || h.Quantile(1) != time.Hour {
			t.Fatalf("%v and an hour gave %v and %v", d, got, h.Quantile(1))
		}
	}
}

func TestZipfDistribution(t *testing.T) {
	const keys, sampleCount = 10, 100_000
	for _, s := range []float64{0.5, 0.99, 1, 2} {
		z, random := newZipf(s, keys), rand.New(rand.NewPCG(1, 2))
		var shares [keys]float64
		for range sampleCount {
			shares[z.sampleRank(random)] += 1.0 / sampleCount
		}
		sum := 0.0
		for i := range keys {
			sum += math.Pow(float64(i+1), -s)
		}
		for i, got := range shares {
			if expected := math.Pow(float64(i+1), -s) / sum; math.Abs(got-expected) > 0.005 {
				t.Errorf("exponent %v: rank %d has %.3f, expected %.3f", s, i, got, expected)
			}
		}
	}
}

func TestThroughputExcludesFailedRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures := []error{nil, errors.New("refused")}
		r := Run(t.Context(), Plan{Clients: 2, Duration: 995 * time.Millisecond}, func(client int) RequestFunc {
			return func(context.Context) (Kind, error) {
				time.Sleep(10 * time.Millisecond)
				return Write, failures[client]
			}
		})
		if rate := r.PerSecond(r.All()); rate != 100 || r.Errors != 100 || !errors.Is(r.FirstError, failures[1]) {
			t.Errorf("%v a second, and %d errors, first %v", rate, r.Errors, r.FirstError)
		}
	})
}

func TestLatencyCorrectsCoordinatedOmission(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stall := 500 * time.Millisecond
		r := Run(t.Context(), Plan{Clients: 1, Duration: 995 * time.Millisecond, Rate: 100}, func(int) RequestFunc {
			return func(context.Context) (Kind, error) {
				time.Sleep(stall)
				stall = 0
				return Read, nil
			}
		})
		if all := r.All(); all.Count() != 100 || all.Quantile(0.75) < 250*time.Millisecond {
			t.Errorf("%d requests, p75 %v", all.Count(), all.Quantile(0.75))
		}
	})
}
