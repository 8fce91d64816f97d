package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// parseTxn parses "CALL RETURN OUTCOME ACCESS...". An access is x+e (append), x- (delete), x=ef (read of the
// one-letter elements e and f), or x@ (absent read at time 1, before the transaction).
func parseTxn(t *testing.T, text string) (txn Txn) {
	var outcome string
	if _, err := fmt.Sscan(text, &txn.Call, &txn.Return, &outcome); err != nil {
		t.Fatal(err)
	}
	txn.Outcome = map[string]Outcome{"ok": OK, "unknown": Unknown, "failed": Unavailable}[outcome]
	for _, field := range strings.Fields(text)[3:] {
		access := Access{Key: field[:1]}
		switch field[1] {
		case '+':
			access.Kind, access.Element = AppendElement, field[2:]
		case '-':
			access.Kind = DeleteList
		case '@':
			access.ReadAt = 1
		default:
			access.List = strings.Split(field[2:], "")
		}
		txn.Accesses = append(txn.Accesses, access)
	}
	return txn
}

func TestTxnHistoryCheck(t *testing.T) {
	const cycle = "not strictly serializable"
	for _, test := range []struct{ name, txns, expectedError string }{
		{"serial", "1 2 ok x+a y+b, 3 4 ok x=a y=b x+c, 5 6 ok x=ac", ""},
		{"concurrent read before a write", "1 4 ok x+a y+b, 2 3 ok x= y=", ""},
		{"unknown outcome takes effect late", "1 2 unknown x+a y+b, 3 4 ok x=, 5 6 ok x=a y=b", ""},
		{"unknown outcome has no effect", "1 2 unknown x= x+a, 3 4 ok x= x+b, 5 6 ok x=b", ""},
		{"unknown delete takes effect", "1 2 ok x+a, 3 4 unknown x-, 5 6 ok x=, 7 8 ok x+b, 9 10 ok x=b", ""},
		{"delete and create", "1 2 ok x+a, 3 4 ok x=a x- x+b, 5 6 ok x=b", ""},
		{"stale read", "1 2 ok x+a, 3 4 ok x=, 5 6 ok x=a", cycle},
		{"lost write", "1 2 ok x+a, 3 4 ok x+b, 5 6 ok x=a", cycle},
		{"read from the future", "1 2 ok x=a, 3 4 unknown x+a", cycle},
		{"fractured read", "1 9 ok x+a y+b, 1 9 ok x=a y=", cycle},
		{"partial unknown outcome", "1 2 unknown x+a y+b, 3 4 ok x=a, 5 6 ok y=", cycle},
		{"write skew", "1 9 ok x= y+a, 1 9 ok y= x+b", cycle},
		{"write cycle", "1 9 ok x+a y+a, 1 9 ok x+b y+b, 10 11 ok x=ab y=ba", cycle},
		{"intermediate read", "1 9 ok x+a x+b, 1 9 ok x=a, 10 11 ok x=ab", cycle},
		{"created twice", "1 9 ok x= x+a, 1 9 ok x= x+b", cycle},
		{"read after a delete", "1 2 ok x+a, 3 4 ok x=a x-, 5 6 ok x=a", cycle},
		{"absent before its delete", "1 2 ok x+a, 3 4 ok x=, 5 6 ok x=a x-", cycle},
		{"absent before an unknown delete", "1 2 ok x+a, 3 4 ok x=, 5 6 unknown x-, 1 9 ok x=a", cycle},
		{"fractured absent read", "1 9 ok x+a y+b, 1 9 ok x= y=b, 1 9 ok x=a x- y=b y+c", cycle},
		{"lost update", "1 2 ok x+a, 3 9 ok x=a x+b, 3 9 ok x=a x+c", "diverge"},
		{"aborted read", "1 2 failed x+a, 3 4 ok x=a", "reported no change"},
		{"duplicate append", "1 2 ok x+a, 3 4 ok x=aa", "appended twice"},
		{"corrupt value", "1 2 ok x=a", "no transaction appended"},
		{"own write missing", "1 2 ok x+a x=", "contradicts"},
		{"deleted twice", "1 2 ok x+a, 3 9 ok x=a x-, 3 9 ok x=a x-", "deleted twice"},
		{"append to a deleted list", "1 2 ok x+a, 3 9 ok x=a x-, 3 9 ok x=a x+b", "grew after"},
		{"absent check after create and delete", "2 3 ok x+a, 4 5 ok x=a x-, 6 7 ok x@ y+b", "version check passed"},
		{"reused element", "1 2 failed x+a, 3 4 ok x+a", "invalid history"},
	} {
		var h TxnHistory
		for text := range strings.SplitSeq(test.txns, ",") {
			h.Add(parseTxn(t, text))
		}
		if err := h.Check(); (err == nil) != (test.expectedError == "") || err != nil && !strings.Contains(err.Error(), test.expectedError) {
			t.Errorf("%s: got error %v, expected %q", test.name, err, test.expectedError)
		}
	}
}

// generateSerialHistory runs random transactions one at a time, and reports them with overlapping times.
func generateSerialHistory(r *rand.Rand, count int, kinds []AccessKind) *TxnHistory {
	h, lists := new(TxnHistory), map[string][]string{}
	for i := range count {
		at := time.Duration(100 + 10*i)
		txn := Txn{Call: at - time.Duration(r.IntN(40)), Return: at + time.Duration(r.IntN(40))}
		txn.Outcome = []Outcome{OK, OK, OK, OK, Unknown, Unavailable}[r.IntN(6)]
		isApplied := txn.Outcome == OK || txn.Outcome == Unknown && r.IntN(2) == 0
		for j := range 1 + r.IntN(4) {
			a := Access{Kind: kinds[r.IntN(len(kinds))], Key: fmt.Sprint(i/100, "/", r.IntN(3)), Element: fmt.Sprint(i, "/", j)}
			switch {
			case a.Kind == ReadList:
				a.List = slices.Clone(lists[a.Key])
			case !isApplied:
			case a.Kind == AppendElement:
				lists[a.Key] = append(lists[a.Key], a.Element)
			default:
				delete(lists, a.Key)
			}
			txn.Accesses = append(txn.Accesses, a)
		}
		h.Add(txn)
	}
	return h
}

func TestTxnHistoryAcceptsSerialExecutions(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		h := generateSerialHistory(r, 1+r.IntN(30), []AccessKind{ReadList, ReadList, ReadList, AppendElement, AppendElement, DeleteList})
		if err := h.Check(); err != nil {
			t.Fatal(err)
		}
	}
	if err := generateSerialHistory(r, 20_000, []AccessKind{ReadList, AppendElement}).Check(); err != nil {
		t.Fatal(err)
	}
}
