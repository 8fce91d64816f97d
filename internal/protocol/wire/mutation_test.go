package wire

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/codec"
)

// listMutableFields returns the settable leaf values and slices in v.
func listMutableFields(v reflect.Value) (found []reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			return listMutableFields(v.Elem())
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				found = append(found, listMutableFields(value)...)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			found = append(found, listMutableFields(v.Index(i))...)
		}
		return append(found, v)
	default:
		return []reflect.Value{v}
	}
	return found
}

// mutateField sets v to an off-by-one value, an extreme value, or another peer's ID or position.
func mutateField(v reflect.Value, random *rand.Rand) {
	pickBoundaryValue := func(n uint64) uint64 {
		return []uint64{0, 1, n - 1, n + 1, 1 << 40, math.MaxInt64, math.MaxUint64}[random.IntN(7)]
	}
	switch name := peerIDs[random.IntN(len(peerIDs))]; {
	case v.CanUint():
		v.SetUint(pickBoundaryValue(v.Uint()))
	case v.CanInt():
		v.SetInt(int64(pickBoundaryValue(uint64(v.Int()))))
	case v.Kind() == reflect.Bool:
		v.SetBool(!v.Bool())
	case random.IntN(3) == 0:
		v.SetZero()
	case v.CanFloat():
		v.SetFloat([]float64{math.SmallestNonzeroFloat64, math.MaxFloat64}[random.IntN(2)])
	case v.Kind() == reflect.String:
		v.SetString(string(name))
	case v.Kind() == reflect.Slice:
		v.Set(reflect.AppendSlice(v, v.Slice(0, min(1, v.Len()))))
	default:
		v.Set(reflect.ValueOf(name.Candidate(0)))
	}
}

// Peers trust each other, so a corrupt message may fail requests, but it must not crash the process.
func TestPeersSurviveMutatedMessages(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			c := newCluster(t, func(p *packet) {
				if frame, err := decode(p.data); err == nil && random.IntN(30) == 0 {
					all := listMutableFields(reflect.ValueOf(frame.Messages[0]))
					mutateField(all[random.IntN(len(all))], random)
					p.data = codec.Append(nil, frame)
				}
			})
			c.run(time.Second)
			c.restart()
		})
	}
}
