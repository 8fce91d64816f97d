package txnworkload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/rondo/rondo/internal/history"
)

const (
	accountCount   = 8 // few, so that transfers conflict
	openingBalance = 1000
)

// newAccountSteps returns one step for each account.
func (w *Workload) newAccountSteps(kind StepKind, amount int64) []Step {
	steps := make([]Step, accountCount)
	for i := range steps {
		steps[i] = Step{Kind: kind, Key: fmt.Sprint(w.prefix, "account/", i), Amount: amount}
	}
	return steps
}

func (w *Workload) runTransfer(client int, random *rand.Rand) history.Outcome {
	accounts, order := w.newAccountSteps(StepAdd, 1+random.Int64N(openingBalance)), random.Perm(accountCount)
	credit, debit := accounts[order[0]], accounts[order[1]]
	debit.Amount = -credit.Amount
	outcome := w.runSteps(context.Background(), client, []Step{debit, credit})
	if outcome == history.OK {
		w.transferCount.Add(1)
	}
	return outcome
}

func (w *Workload) runAudit(ctx context.Context, client int) history.Outcome {
	reads := w.newAccountSteps(StepRead, 0)
	outcome := w.runSteps(ctx, client, reads)
	if outcome == history.OK {
		w.auditCount.Add(1)
		w.recordViolation(checkTotal(client, reads))
	}
	return outcome
}

func checkTotal(client int, reads []Step) error {
	var balances []int64
	total := int64(0)
	for _, read := range reads {
		balance, err := strconv.ParseInt(read.Value, 10, 64)
		if err != nil {
			return fmt.Errorf("client %d read %q from %s, expected a balance", client, read.Value, read.Key)
		}
		balances, total = append(balances, balance), total+balance
	}
	if total != accountCount*openingBalance {
		return fmt.Errorf("client %d read the balances %v: the total is %d, expected %d", client, balances, total, accountCount*openingBalance)
	}
	return nil
}
