package store

// KeyCounts holds a number of keys for each namespace, indexed by namespace. Trailing zeros may be
// omitted.
type KeyCounts []int64

// At returns the count of namespace.
func (c KeyCounts) At(namespace Namespace) int64 {
	if int(namespace) < len(c) {
		return c[namespace]
	}
	return 0
}

// Add adds count, which may be negative, to the count of namespace.
func (c *KeyCounts) Add(namespace Namespace, count int64) {
	if missing := int(namespace) + 1 - len(*c); missing > 0 {
		*c = append(*c, make([]int64, missing)...)
	}
	(*c)[namespace] += count
}

// AddKey adds count to the namespace of a stored key.
func (c *KeyCounts) AddKey(stored string, count int64) {
	namespace, _ := SplitKey(stored)
	c.Add(namespace, count)
}

// AddAll adds each count of other.
func (c *KeyCounts) AddAll(other KeyCounts) {
	for namespace, count := range other {
		if count != 0 {
			c.Add(Namespace(namespace), count)
		}
	}
}

// SumDatabases returns the number of clients' keys, which excludes the ring's own records.
func (c KeyCounts) SumDatabases() (sum int64) {
	for _, count := range c[:min(len(c), DatabaseCount)] {
		sum += count
	}
	return sum
}
