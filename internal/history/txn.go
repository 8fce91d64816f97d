package history

import (
	"fmt"
	"strings"
	"sync"
	"time"
)

// An AccessKind is the type of an Access.
type AccessKind uint8

// The kinds of access. Every key is a list, and an absent key is the empty list.
const (
	ReadList AccessKind = iota
	AppendElement
	// DeleteList should follow a ReadList of its key in the same transaction. Otherwise less is checked.
	DeleteList
)

// An Access is one step of a transaction.
type Access struct {
	Kind    AccessKind
	Key     string
	Element string   // of AppendElement; no other append to Key may use it, not even a retry
	List    []string // that ReadList found
	// ReadAt, if not zero, is when a ReadList returned that ran before its transaction, which then required
	// the key to be unchanged since.
	ReadAt time.Duration
}

// A Txn is one attempt of a transaction, or a single-key operation, from its call to its return.
type Txn struct {
	Client int
	// Accesses are in program order. They omit the reads whose results the client did not get.
	Accesses []Access
	// Outcome is OK or Unknown. Any other says that the transaction changed nothing, and voids its reads.
	Outcome      Outcome
	Call, Return time.Duration // on one clock
}

func (t Txn) String() string {
	const maxShownElements = 4
	var accesses []string
	for _, a := range t.Accesses {
		switch a.Kind {
		case ReadList:
			accesses = append(accesses, fmt.Sprintf("read %s: %d elements, ending %v", a.Key, len(a.List), a.List[max(0, len(a.List)-maxShownElements):]))
		case AppendElement:
			accesses = append(accesses, fmt.Sprintf("append %s to %s", a.Element, a.Key))
		case DeleteList:
			accesses = append(accesses, "delete "+a.Key)
		}
	}
	return fmt.Sprintf("%v..%v client %d: %v: %s", t.Call, t.Return, t.Client, t.Outcome, strings.Join(accesses, "; "))
}

// A TxnHistory is the transactions on keys that did not exist before it. It is safe for concurrent use, and
// the zero TxnHistory is empty.
type TxnHistory struct {
	mu   sync.Mutex
	txns []Txn
}

// Add records a transaction that has ended.
func (h *TxnHistory) Add(t Txn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.txns = append(h.txns, t)
}

// Check returns an error that describes a violation of strict serializability, if it finds one. The history
// should end with a read of every key.
//
// As in Elle, the lists that were read give the order of each key's writes, so a violation is a cycle in a graph
// of dependencies and real-time order, and needs no search. Each deleted list costs a few more traversals of the
// graph. Where neither dependencies nor real time order a deleted list against an absent read or another list
// of its key, any order is accepted.
func (h *TxnHistory) Check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	lists, err := inferLists(h.txns)
	if err != nil {
		return err
	}
	return checkDependencies(h.txns, lists)
}
