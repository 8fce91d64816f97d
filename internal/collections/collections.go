// Package collections has helpers that packages slices and cmp lack.
package collections

// AppendBounded appends element to queue, and drops its oldest elements beyond limit.
func AppendBounded[T any](queue []T, element T, limit int) []T {
	return append(queue[max(0, len(queue)+1-limit):], element)
}

// CompareBools orders false before true.
func CompareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}
