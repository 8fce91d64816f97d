package collections

// A NonEmpty is a list of one element or more. A list of one needs no allocation.
type NonEmpty[T any] struct {
	First T
	Rest  []T
}

// Len returns the number of elements.
func (l *NonEmpty[T]) Len() int { return 1 + len(l.Rest) }

// At returns the element at index.
func (l *NonEmpty[T]) At(index int) *T {
	if index == 0 {
		return &l.First
	}
	return &l.Rest[index-1]
}
