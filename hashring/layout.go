package hashring

import (
	"crypto/md5"
	"encoding/binary"
	"iter"
	"math"
	"math/bits"
	"strconv"
)

// Ketama gives a server of average weight 40 MD5 digests, of four points each.
const (
	ketamaDigests   = 40
	pointsPerDigest = md5.Size / 4
)

// roundingTolerance is the relative tolerance that keeps floating-point error from moving
// a product across an integer boundary.
const roundingTolerance = 1e-10

// A dialect selects how a layout computes points.
type dialect uint8

const (
	dialectNative dialect = iota
	dialectKetama
	dialectLibmemcached
)

// A layout maps keys and servers to points.
type layout struct {
	hash    Hash
	vnodes  int
	dialect dialect
}

func (l layout) pointOf(key string) Point {
	point := l.hash.Sum(key)
	if l.dialect != dialectNative {
		return Point(bits.ReverseBytes32(uint32(point)))
	}
	return point
}

// pointCount returns the number of points for weight. It is a float so that a very
// large weight cannot overflow it.
func (l layout) pointCount(weight float64, total totalWeight) float64 {
	switch l.dialect {
	case dialectKetama:
		meanWeight := total.sum / float64(total.serverCount)
		return pointsPerDigest * math.Floor(ketamaDigests*(weight/meanWeight)*(1+roundingTolerance))
	case dialectLibmemcached:
		return pointsPerDigest * countLibmemcachedDigests(weight, total)
	default:
		return max(1, math.Round(float64(l.vnodes)*weight))
	}
}

// totalPoints returns the number of points in a ring of these servers.
func (l layout) totalPoints(servers []Server) (points float64) {
	total := sumWeights(servers)
	for _, server := range servers {
		points += l.pointCount(server.Weight, total)
	}
	return points
}

type totalWeight struct {
	sum         float64
	serverCount int
}

func sumWeights(servers []Server) totalWeight {
	total := totalWeight{serverCount: len(servers)}
	for _, server := range servers {
		total.sum += server.Weight
	}
	return total
}

// points yields a server's points, which are hashes of "name-0", "name-1", ….
func (l layout) points(name string, pointCount int) iter.Seq[Point] {
	if l.dialect == dialectLibmemcached {
		name, _ = formatLibmemcachedName(name) // Add has checked it
	}
	return func(yield func(Point) bool) {
		var digest [md5.Size]byte
		for i := range pointCount {
			var point Point
			if l.dialect != dialectNative {
				if i%pointsPerDigest == 0 {
					digest = md5.Sum(readOnlyBytes(formatLabel(name, i/pointsPerDigest)))
				}
				point = Point(binary.LittleEndian.Uint32(digest[i%pointsPerDigest*4:]))
			} else {
				point = l.hash.Sum(formatLabel(name, i))
			}
			if !yield(point) {
				return
			}
		}
	}
}

func formatLabel(name string, i int) string { return name + "-" + strconv.Itoa(i) }
