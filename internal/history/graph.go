package history

import "slices"

// An edge leads to node, because of key. Key is empty for real-time order.
type edge struct {
	node int
	key  string
}

// A graph is directed, and its nodes are numbered from zero.
type graph struct{ successors, predecessors [][]edge }

func (g *graph) addNodes(count int) (first int) {
	first = len(g.successors)
	g.successors = append(g.successors, make([][]edge, count)...)
	g.predecessors = append(g.predecessors, make([][]edge, count)...)
	return first
}

// addEdge ignores an edge from a node to itself.
func (g *graph) addEdge(from, to int, key string) {
	if from != to {
		g.successors[from] = append(g.successors[from], edge{to, key})
		g.predecessors[to] = append(g.predecessors[to], edge{from, key})
	}
}

func (g *graph) hasEdge(from, to int) bool {
	return slices.ContainsFunc(g.successors[from], func(e edge) bool { return e.node == to })
}

// findReachable marks the nodes at the end of a path of one or more edges from start.
func findReachable(edges [][]edge, start int) []bool {
	isReached := make([]bool, len(edges))
	for queue := []int{start}; len(queue) > 0; queue = queue[1:] {
		for _, e := range edges[queue[0]] {
			if !isReached[e.node] {
				isReached[e.node], queue = true, append(queue, e.node)
			}
		}
	}
	return isReached
}

// findCycle returns the edges of a short cycle, or nil if there is none.
func (g *graph) findCycle() []edge {
	inDegrees := make([]int, len(g.successors))
	var queue []int
	for node := range inDegrees {
		if inDegrees[node] = len(g.predecessors[node]); inDegrees[node] == 0 {
			queue = append(queue, node)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, e := range g.successors[queue[0]] {
			if inDegrees[e.node]--; inDegrees[e.node] == 0 {
				queue = append(queue, e.node)
			}
		}
	}
	node := slices.IndexFunc(inDegrees, func(degree int) bool { return degree > 0 })
	if node < 0 {
		return nil
	}
	// Every node that the topological sort has left has a predecessor that it has left, so this ends on a cycle.
	for isVisited := map[int]bool{}; !isVisited[node]; {
		isVisited[node] = true
		edges := g.predecessors[node]
		node = edges[slices.IndexFunc(edges, func(e edge) bool { return inDegrees[e.node] > 0 })].node
	}
	return g.findShortestCycle(node)
}

// findShortestCycle requires start to be on a cycle.
func (g *graph) findShortestCycle(start int) (cycle []edge) {
	next := map[int]edge{} // toward start
	for queue := []int{start}; len(queue) > 0; queue = queue[1:] {
		for _, e := range g.predecessors[queue[0]] {
			if _, isVisited := next[e.node]; !isVisited {
				next[e.node], queue = edge{queue[0], e.key}, append(queue, e.node)
			}
		}
	}
	for node := start; len(cycle) == 0 || node != start; node = next[node].node {
		cycle = append(cycle, next[node])
	}
	return cycle
}
