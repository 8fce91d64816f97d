package bootstrap

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/keyspace"
)

func TestSeedIsCompleteOnceOneAddressFamilyHasAnswered(t *testing.T) {
	// Each word is an address: its family, and whether it answered.
	for addresses, expected := range map[string]bool{
		"4+":          true,
		"4+ 4-":       false,
		"4+ 6-":       true,
		"4- 6+":       true,
		"4+ 4- 6- 6-": false,
		"6-":          false,
	} {
		var seed seedResult
		for word := range strings.FieldsSeq(addresses) {
			var response Response
			if word[1] == '-' {
				response.Err = errors.New("connection refused")
			}
			seed.endpoints, seed.responses = append(seed.endpoints, Endpoint{IPv6: word[0] == '6'}), append(seed.responses, response)
		}
		if err := (&round{seeds: []seedResult{seed}}).findSilentSeed(); (err == nil) != expected {
			t.Errorf("%s: findSilentSeed = %v", addresses, err)
		}
	}
}

func TestVoteSupportsOneCandidateAtATime(t *testing.T) {
	var v vote
	for i, step := range []struct {
		candidate keyspace.PeerID
		at        time.Duration
		expected  bool
	}{
		{"b", 0, true},
		{"c", time.Second, false},
		{"b", time.Second, true},
		{"a", 2 * time.Second, false},
		{"b", 3 * time.Second, false}, // a lower candidate is waiting
		{"b", time.Second + voteLifetime, false},
		{"a", time.Second + voteLifetime, true},
		{"c", time.Second + 2*voteLifetime, true},
	} {
		if granted := v.request(step.candidate, step.at); granted != step.expected {
			t.Fatalf("step %d: granted = %v", i, granted)
		}
	}
}
