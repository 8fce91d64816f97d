package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A dependencyGraph has an edge from each transaction to those that must follow it. Its first nodes are the
// transactions, and the others are instants between them.
type dependencyGraph struct {
	graph
	*listInference
	// Node firstReturnNode+i follows the transactions that returned at returnTimes[:i+1].
	returnTimes     []time.Duration
	firstReturnNode int
}

// A span is a part of the serial order in which a key has one generation, or is read as absent. A
// generation overlaps no other span of its key.
type span struct{ first, last int }

// An openSpan is a generation whose order among the spans of its key must be inferred.
type openSpan struct {
	span
	key    string
	others []span
}

func checkDependencies(txns []Txn, lists *listInference) error {
	g := &dependencyGraph{listInference: lists}
	g.addNodes(len(txns))
	g.addRealTimeEdges()
	var openSpans []openSpan
	for _, k := range lists.keys {
		spans, err := g.addKeyEdges(k)
		if err != nil {
			return err
		}
		openSpans = append(openSpans, spans...)
	}
	for hasChanged := true; hasChanged; {
		if cycle := g.findCycle(); cycle != nil {
			return fmt.Errorf("the transactions are not strictly serializable; each must precede the next:\n%s", g.formatCycle(cycle))
		}
		hasChanged = false
		for _, s := range openSpans {
			hasChanged = g.orderSpans(s) || hasChanged
		}
	}
	return nil
}

func (g *dependencyGraph) addRealTimeEdges() {
	var returned []int
	for index := range g.txns {
		if g.txns[index].Outcome == OK {
			returned = append(returned, index)
		}
	}
	slices.SortStableFunc(returned, func(a, b int) int { return cmp.Compare(g.txns[a].Return, g.txns[b].Return) })
	g.firstReturnNode = g.addNodes(len(returned))
	for i, index := range returned {
		g.returnTimes = append(g.returnTimes, g.txns[index].Return)
		g.addEdge(index, g.firstReturnNode+i, "")
		if i > 0 {
			g.addEdge(g.firstReturnNode+i-1, g.firstReturnNode+i, "")
		}
	}
	for index, isCommitted := range g.isCommitted {
		if isCommitted {
			g.addCallEdge(g.txns[index].Call, index)
		}
	}
}

// addCallEdge orders node after every transaction that returned before call.
func (g *dependencyGraph) addCallEdge(call time.Duration, node int) {
	if count, _ := slices.BinarySearch(g.returnTimes, call); count > 0 {
		g.addEdge(g.firstReturnNode+count-1, node, "")
	}
}

func (g *dependencyGraph) addKeyEdges(k *keyHistory) (openSpans []openSpan, err error) {
	var spans []span
	for _, list := range k.generations {
		if list.deleter != noTxn && list.deletedLength < len(list.writes) {
			return nil, fmt.Errorf("key %q: a list grew after it was deleted:\n  %v\n  %v", k.key, g.txns[list.deleter], g.txns[list.writes[list.deletedLength].txn])
		}
		spans = append(spans, g.addGenerationEdges(k, list))
	}
	for _, reader := range k.absentReaders {
		spans = append(spans, span{reader, reader})
	}
	for i, list := range k.generations {
		if list.deleter != noTxn || k.unseenDeleteAt != never {
			openSpans = append(openSpans, openSpan{spans[i], k.key, slices.Concat(spans[:i], spans[i+1:])})
			continue
		}
		for j, other := range spans {
			if j != i {
				g.addEdge(other.last, spans[i].first, k.key) // it was never deleted, so it is the last
			}
		}
	}
	if k.unseenDeleteAt == never {
		g.addUnobservedWriteEdges(k)
	}
	return openSpans, nil
}

func (g *dependencyGraph) addGenerationEdges(k *keyHistory, list *generation) span {
	end := list.deleter
	if end == noTxn {
		end = g.addNodes(1)
		g.addCallEdge(k.unseenDeleteAt, end)
	}
	getWriter := func(index int) int {
		if index == len(list.writes) {
			return end
		}
		return list.writes[index].txn
	}
	for i, w := range list.writes {
		g.addEdge(w.txn, getWriter(i+1), k.key)
	}
	for _, read := range list.reads {
		g.addEdge(getWriter(read.length-1), read.txn, k.key)
		g.addEdge(read.txn, getWriter(read.length), k.key)
	}
	return span{getWriter(0), end}
}

// addUnobservedWriteEdges orders the committed appends that no list has after every read of k.
func (g *dependencyGraph) addUnobservedWriteEdges(k *keyHistory) {
	afterReads := g.addNodes(1)
	for _, observer := range k.observers {
		g.addEdge(observer, afterReads, k.key)
	}
	for _, w := range k.orderedWrites {
		if w.generation == nil && g.isCommitted[w.txn] {
			g.addEdge(afterReads, w.txn, k.key)
		}
	}
}

// orderSpans orders s against each other span that it would otherwise overlap, and reports whether it added an edge.
func (g *dependencyGraph) orderSpans(s openSpan) (hasChanged bool) {
	followsFirst, precedesLast := findReachable(g.successors, s.first), findReachable(g.predecessors, s.last)
	addIfMissing := func(from, to int) {
		if from != to && !g.hasEdge(from, to) {
			g.addEdge(from, to, s.key)
			hasChanged = true
		}
	}
	for _, other := range s.others {
		if followsFirst[other.last] {
			addIfMissing(s.last, other.first)
		}
		if precedesLast[other.first] {
			addIfMissing(other.last, s.first)
		}
	}
	return hasChanged
}

func (g *dependencyGraph) formatCycle(cycle []edge) string {
	var text strings.Builder
	for i, e := range cycle {
		if e.node >= len(g.txns) {
			continue
		}
		reason := "real time"
		if key := cycle[(i+1)%len(cycle)].key; key != "" {
			reason = "key " + key
		}
		fmt.Fprintf(&text, "  %v\n    precedes, by %s\n", g.txns[e.node], reason)
	}
	return text.String() + "  the first"
}
