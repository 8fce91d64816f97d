package txnworkload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/rondo/rondo/internal/history"
)

const (
	listsPerGroup = 6
	maxListSteps  = 4
	// A group is then replaced, which bounds the lists and the memory of the history.
	txnsPerGroup = 200
	// Retired groups are queued before their final read, so that later faults can affect them.
	retiredQueueSize = 8
	// Clients wait once this many groups are due to be checked.
	maxDueGroups = 64
)

// A listGroup is the keys that list transactions share for a time, with their history.
type listGroup struct {
	prefix  string
	history history.TxnHistory
	users   sync.WaitGroup
}

func (g *listGroup) formatKey(index int) string { return fmt.Sprint(g.prefix, index) }

type listPool struct {
	prefix string
	due    chan *listGroup

	mu       sync.Mutex
	txnCount int
	groups   []*listGroup // the last one is in use
}

func newListPool(prefix string) *listPool {
	return &listPool{prefix: prefix, due: make(chan *listGroup, maxDueGroups)}
}

// acquireGroup also returns a unique number. The caller must call users.Done.
func (p *listPool) acquireGroup() (group *listGroup, txnNumber int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.txnCount%txnsPerGroup == 0 {
		p.groups = append(p.groups, &listGroup{prefix: fmt.Sprintf("%slist/%d/", p.prefix, p.txnCount/txnsPerGroup)})
	}
	if len(p.groups) > retiredQueueSize+1 {
		p.due <- p.groups[0]
		p.groups = p.groups[1:]
	}
	p.txnCount++
	group = p.groups[len(p.groups)-1]
	group.users.Add(1)
	return group, p.txnCount
}

// retireAll makes every group due. No client may be running.
func (p *listPool) retireAll() {
	for _, group := range p.groups {
		p.due <- group
	}
	close(p.due)
}

func (w *Workload) runRandomListTxn(client int, random *rand.Rand) history.Outcome {
	group, txnNumber := w.lists.acquireGroup()
	defer group.users.Done()
	steps := make([]Step, 1+random.IntN(maxListSteps))
	for i := range steps {
		steps[i].Key = group.formatKey(random.IntN(listsPerGroup))
		if random.IntN(2) == 0 {
			steps[i].Kind, steps[i].Value = StepAppend, fmt.Sprintf("%d.%d ", txnNumber, i)
		}
	}
	return w.runListTxn(context.Background(), client, group, steps)
}

func (w *Workload) runListTxn(ctx context.Context, client int, group *listGroup, steps []Step) history.Outcome {
	txn := history.Txn{Client: client, Call: time.Since(w.startedAt)}
	txn.Outcome = w.runSteps(ctx, client, steps)
	txn.Return = time.Since(w.startedAt)
	for _, step := range steps {
		if step.Kind == StepAppend {
			txn.Accesses = append(txn.Accesses, history.Access{Kind: history.AppendElement, Key: step.Key, Element: strings.TrimSpace(step.Value)})
		} else if txn.Outcome == history.OK {
			txn.Accesses = append(txn.Accesses, history.Access{Kind: history.ReadList, Key: step.Key, List: strings.Fields(step.Value)})
		}
	}
	group.history.Add(txn)
	if txn.Outcome == history.OK {
		w.listTxnCount.Add(1)
	}
	return txn.Outcome
}

// checkListGroups reads and checks each group when it becomes due.
func (w *Workload) checkListGroups(ctx context.Context) {
	for group := range w.lists.due {
		group.users.Wait()
		reads := make([]Step, listsPerGroup)
		for i := range reads {
			reads[i].Key = group.formatKey(i)
		}
		w.recordViolation(retryUntilCommitted(ctx, func() history.Outcome { return w.runListTxn(ctx, 0, group, reads) }))
		if err := group.history.Check(); err != nil {
			w.recordViolation(fmt.Errorf("the lists are not strictly serializable: %w", err))
		}
	}
}
