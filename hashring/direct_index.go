package hashring

import "math/bits"

const (
	// A cell averages one vnode, or up to two in a large ring, so cellSize seldom overflows.
	cellSize = 4
	// maxCellBits keeps the cells within 8 MiB. Above two vnodes per cell, none are built.
	maxCellBits = 19
)

// A directIndex answers most lookups with one memory access, where a table needs two
// dependent ones. The top bits of a point select a cell, which holds the next cellSize
// vnodes, packed as in a table. The zero directIndex answers no lookup.
type directIndex struct {
	cellBits uint8
	cells    []cell
}

type cell [cellSize]uint32

func newDirectIndex(vnodes []vnode, servers int) directIndex {
	cellBits := max(bits.Len(uint(servers-1)), min(bits.Len(uint(len(vnodes))), maxCellBits))
	if cellBits > maxCellBits || len(vnodes) > 2<<cellBits {
		return directIndex{}
	}
	index := directIndex{uint8(cellBits), make([]cell, 1<<cellBits)}
	next := 0
	for i := range index.cells {
		filled := 0
		for ; next < len(vnodes); next++ {
			cellIndex, entry := splitPoint(vnodes[next].point(), index.cellBits)
			if cellIndex != i {
				break
			}
			if filled < cellSize {
				index.cells[i][filled] = entry | uint32(vnodes[next].server())
				filled++
			}
		}
		// Pad the cell with the next vnode beyond it, stored at the cell's last point.
		_, last := splitPoint(^Point(0), index.cellBits)
		for ; filled < cellSize; filled++ {
			index.cells[i][filled] = last | uint32(vnodes[next%len(vnodes)].server())
		}
	}
	return index
}

// first returns the first entry at or above target, or else the last.
func (c *cell) first(target uint32) uint32 {
	return c[uint(lessThanBit(c[0], target)+lessThanBit(c[1], target)+lessThanBit(c[2], target))%cellSize]
}
