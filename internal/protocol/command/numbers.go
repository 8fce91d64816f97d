package command

import (
	"math"
	"math/big"
	"strings"
)

// ParseInteger accepts only the canonical decimal form of an int64, as Redis does. So an increment by zero
// leaves a value unchanged.
func ParseInteger(text []byte) (int64, bool) {
	negative := len(text) > 1 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	const maxDigits = 19 // 19 digits cannot overflow a uint64
	if len(text) == 0 || len(text) > maxDigits || text[0] == '0' && (negative || len(text) > 1) {
		return 0, false
	}
	var n uint64
	for _, digit := range text {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		n = 10*n + uint64(digit-'0')
	}
	if negative {
		return -int64(n), n <= -math.MinInt64
	}
	return int64(n), n <= math.MaxInt64
}

// Redis computes in C's long double, which is why its 0.1 + 0.2 prints as 0.3.
// These describe that type on x86.
const (
	floatBits     = 64
	floatMinExp   = -16444
	floatMaxExp   = 16384
	floatDecimals = 17
	maxFloatText  = 5 << 10
)

// Converting a digit takes about as long as copying floatWorkFactor bytes.
const floatWorkFactor = 256

func parseFloat(raw []byte) (*big.Float, bool) {
	if len(raw) >= maxFloatText {
		return nil, false
	}
	text, base := strings.Replace(strings.ToLower(string(raw)), "infinity", "inf", 1), 10
	if strings.HasPrefix(strings.TrimLeft(text, "+-"), "0x") {
		base = 0
	}
	if strings.Contains(text, "_") || base == 10 && strings.Contains(text, "p") {
		return nil, false // syntax that Go accepts and Redis does not
	}
	f, _, err := big.ParseFloat(text, base, floatBits, big.ToNearestEven)
	if err != nil || f.IsInf() && !strings.HasSuffix(text, "inf") {
		return nil, false
	}
	exp := f.MantExp(nil)
	return f, floatMinExp <= exp && exp <= floatMaxExp
}

func addFloats(first, second []byte) (sum []byte, status Status) {
	a, isFirstValid := parseFloat(first)
	b, isSecondValid := parseFloat(second)
	switch {
	case !isFirstValid || !isSecondValid:
		return nil, StatusNotFloat
	case a.IsInf() || b.IsInf():
		return nil, StatusNotFinite
	}
	a.Add(a, b)
	switch exp := a.MantExp(nil); {
	case exp > floatMaxExp:
		return nil, StatusNotFinite
	case exp < -4*floatDecimals: // it rounds to zero, but Text would first compute thousands of digits
		return []byte("0"), StatusOK
	}
	text := strings.TrimSuffix(strings.TrimRight(a.Text('f', floatDecimals), "0"), ".")
	if text == "-0" {
		text = "0"
	}
	return []byte(text), StatusOK
}
