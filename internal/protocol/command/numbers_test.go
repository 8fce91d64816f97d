package command

import (
	"math"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

func FuzzParseInteger(f *testing.F) {
	for _, text := range []string{
		"", "-", "0", "-0", "01", "+1", " 1", "1\n", "1.0", "0x1", "1_0", "-12", "18446744073709551617",
		"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		expected, err := strconv.ParseInt(text, 10, 64)
		isCanonical := err == nil && strconv.FormatInt(expected, 10) == text
		if n, ok := ParseInteger([]byte(text)); ok != isCanonical || ok && n != expected {
			t.Errorf("ParseInteger(%q) = %d, %v, expected %d, %v", text, n, ok, expected, isCanonical)
		}
	})
}

var floatCases = []struct {
	first, second, sum string
	status             Status
}{
	{"0.1", "0.2", "0.3", StatusOK},
	{"5.0e3", "2.0E2", "5200", StatusOK},
	{"0x1p4", "-.5", "15.5", StatusOK},
	{"1", "-1", "0", StatusOK},
	{"0", "1e-17", "0.00000000000000001", StatusOK},
	{"0", "-1e-18", "0", StatusOK},
	{"0", "-1e-4900", "0", StatusOK},
	{"1", "-Infinity", "", StatusNotFinite},
	{"1e4932", "1e4932", "", StatusNotFinite},
	{"1", "1e4933", "", StatusNotFloat},
	{"1", "1e-5000", "", StatusNotFloat},
	{"1", "1e999999999", "", StatusNotFloat},
	{"1", "nan", "", StatusNotFloat},
	{"1", "1_0", "", StatusNotFloat},
	{"1", "1p2", "", StatusNotFloat},
	{" 1", "1", "", StatusNotFloat},
	{"", "1", "", StatusNotFloat},
	{"1", strings.Repeat("0", maxFloatText), "", StatusNotFloat},
}

func TestAddFloats(t *testing.T) {
	for _, test := range floatCases {
		if sum, status := addFloats([]byte(test.first), []byte(test.second)); string(sum) != test.sum || status != test.status {
			t.Errorf("%q + %.20q = %q with status %d, expected %q with %d", test.first, test.second, sum, status, test.sum, test.status)
		}
	}
}

// The work limit of a List counts only the digits of the arguments and the sum.
func TestTinyFloatIsNotExpandedToDecimalDigits(t *testing.T) {
	const maxBytes = 4 << 10 // 1e-4900 has more than 11,000 digits
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	addFloats([]byte("0"), []byte("1e-4900"))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > maxBytes {
		t.Errorf("allocated %d bytes, expected at most %d", allocated, maxBytes)
	}
}

func FuzzAddFloats(f *testing.F) {
	for _, test := range floatCases {
		f.Add(test.first, test.second)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		sum, status := addFloats([]byte(first), []byte(second))
		if status != StatusOK {
			return
		}
		if _, ok := parseFloat(sum); !ok {
			t.Fatalf("%q + %q = %q, which does not parse", first, second, sum)
		}
		a, firstErr := strconv.ParseFloat(first, 64)
		b, secondErr := strconv.ParseFloat(second, 64)
		actual, _ := strconv.ParseFloat(string(sum), 64)
		if tolerance := 1e-15 * (1 + math.Abs(a) + math.Abs(b)); firstErr == nil && secondErr == nil && math.Abs(actual-(a+b)) > tolerance {
			t.Errorf("%q + %q = %q, expected about %v", first, second, sum, a+b)
		}
	})
}
