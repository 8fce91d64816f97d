package store

import (
	"cmp"
	"math"
	"testing"
)

func TestVersionsOrderByEpochThenCounter(t *testing.T) {
	ordered := []Version{{0, 0}, {0, 1}, {1, 0}, {1, math.MaxUint64}, {2, 0}}
	for i, v := range ordered {
		if v.IsZero() != (i == 0) {
			t.Errorf("%v.IsZero() = %v", v, v.IsZero())
		}
		for j, w := range ordered {
			if got, expected := v.Compare(w), cmp.Compare(i, j); got != expected {
				t.Errorf("%v.Compare(%v) = %d, expected %d", v, w, got, expected)
			}
		}
	}
}

func TestVersionText(t *testing.T) {
	for text, expected := range map[string]Version{"0-0": {}, "3-17": {3, 17}, "18446744073709551615-1": {math.MaxUint64, 1}} {
		var got Version
		if err := got.UnmarshalText([]byte(text)); err != nil || got != expected {
			t.Errorf("UnmarshalText(%q) = %v, %v; expected %v", text, got, err, expected)
		}
	}
	for _, text := range []string{"", "3", "3-", "-3", "3-4-5", "+3-4", "03-4", " 3-4", "0x3-4", "18446744073709551616-1"} {
		if err := new(Version).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzParseVersion(f *testing.F) {
	f.Add("3-17", uint64(3), uint64(17))
	f.Add("03-", uint64(0), uint64(math.MaxUint64))
	f.Fuzz(func(t *testing.T, text string, epoch, counter uint64) {
		if v, err := parseVersion(text); err == nil && v.String() != text {
			t.Errorf("non-canonical text %q was parsed as %v", text, v)
		}
		expected := Version{epoch, counter}
		encoded, err := expected.MarshalText()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := parseVersion(string(encoded)); err != nil || got != expected {
			t.Errorf("parseVersion(%q) = %v, %v; expected %v", encoded, got, err, expected)
		}
	})
}
