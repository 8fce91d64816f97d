//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/internal/testutil/txnworkload"
	"github.com/rondo/rondo/internal/testutil/workload"
)

const (
	keyCount  = 16
	httpPort  = 8080
	redisPort = 6379
	// Transactions are limited to the -rate divided by this.
	txnRateDivisor = 3
	// Shorter than the longer faults, so that some outcomes are unknown.
	opTimeout = 3 * time.Second
	// stepTimeout bounds one fault with its recovery.
	stepTimeout = 2 * time.Minute
	// The ring must settle after this many faults. The others are injected while it is recovering.
	faultsPerSettling = 5
	// A fault lasts up to a tenth of the run, within these bounds, so that a short run
	// has time for every kind.
	faultDurationDivisor  = 10
	minFaultDurationLimit = time.Second
	maxFaultDurationLimit = 6 * time.Second
	// A wiped peer that reports another ring ID for this long has founded a second ring.
	rejoinTimeout = 20 * time.Second
)

// A run has one network namespace per peer. Some clients dial the ring, and can be
// partitioned. The others use the peers' gateways, which no partition affects, so that both sides
// of a partition have clients.
type run struct {
	*cluster.Cluster
	random    *rand.Rand
	startedAt time.Time
	load      *workload.Workload
	txnLoad   *txnworkload.Workload

	// Set by start.
	transports     []workload.Transport
	txnTransports  []txnworkload.Transport
	txnClientNames []string // indexed like txnTransports

	ringID           string // as founded
	maxFaultDuration time.Duration
	faultKindCount   int // set by nextFault
}

func runTorture(ctx context.Context, o options) (err error) {
	fmt.Printf("%d peers for %v, with -seed %d\n", o.peers, o.duration, o.seed)
	r := &run{random: rand.New(rand.NewPCG(o.seed, 0))}
	r.maxFaultDuration = min(max(o.duration/faultDurationDivisor, minFaultDurationLimit), maxFaultDurationLimit)
	r.Cluster, err = cluster.NewOnNetwork()
	if err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, r.CheckUnexpectedExits())
		if err != nil && ctx.Err() == nil {
			fmt.Print(r.Logs())
		}
		err = errors.Join(err, r.Close())
	}()
	if err := r.start(ctx, o.peers); err != nil {
		return err
	}
	if err := r.startLoads(ctx, o); err != nil {
		return err
	}
	faultCount := 0
	for ; time.Since(r.startedAt) < o.duration || faultCount < r.faultKindCount; faultCount++ {
		if err := r.runRound(ctx, faultCount); err != nil {
			return err
		}
	}
	return r.finish(ctx, faultCount)
}

// start creates a converged ring, and its clients' transports.
func (r *run) start(ctx context.Context, peers int) (err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	password, passwordFile := fmt.Sprintf("%x", rand.Uint64()), r.Path("password")
	if err := os.WriteFile(passwordFile, []byte(password), 0o600); err != nil {
		return err
	}
	if _, err := r.Add(peers); err != nil {
		return err
	}
	r.Network.ExemptPorts = []uint16{httpPort, redisPort}
	for _, p := range r.Peers {
		httpAddress, redisAddress := netip.AddrPortFrom(p.Host.IPv4, httpPort).String(), netip.AddrPortFrom(p.Host.IPv4, redisPort).String()
		p.Bootstrap, p.Flags = cluster.ListAddresses(r.Peers...), []string{"--http", httpAddress, "--resp", redisAddress, "--password-file", passwordFile}
		r.transports = append(r.transports, workload.NewHTTPTransport(httpAddress, password))
		r.txnTransports = append(r.txnTransports, txnworkload.NewRedisTransport(redisAddress, password))
		r.txnClientNames = append(r.txnClientNames, "MULTI at "+p.Name)
	}
	// The first peer has no --bootstrap, so after a wipe it depends on an invitation.
	// It starts alone, because the full list of the others could elect another founder.
	founder := r.Peers[0]
	founder.Bootstrap = nil
	if err := cluster.Start(ctx, founder); err != nil {
		return err
	}
	r.ringID, err = r.QueryRingID(ctx, founder)
	if err != nil {
		return err
	}
	if err := errors.Join(cluster.Start(ctx, r.Peers[1:]...), r.waitForConvergence(ctx)); err != nil {
		return err
	}
	client, err := r.Dial(ctx, r.Peers...)
	r.transports = slices.Insert(r.transports, 0, workload.NewNodeTransport(client))
	r.txnTransports = slices.Insert(r.txnTransports, 0, txnworkload.NewTxnTransport(client), txnworkload.NewBatchTransport(client))
	r.txnClientNames = slices.Insert(r.txnClientNames, 0, "Txn", "AtomicBatch")
	return err
}

func (r *run) startLoads(ctx context.Context, o options) (err error) {
	interval := time.Second / time.Duration(o.rate)
	r.txnLoad, err = txnworkload.Start(ctx, txnworkload.Config{
		Transports: r.txnTransports, ThinkTime: time.Duration(txnRateDivisor*len(r.txnTransports)) * interval, Timeout: opTimeout, Seed: o.seed,
	})
	if err != nil {
		return err
	}
	clients, readers := 2*len(r.transports), len(r.transports)
	r.startedAt, r.load = time.Now(), workload.Start(workload.Config{
		Transports: r.transports, Clients: clients, Readers: readers, Keys: keyCount,
		ThinkTime: time.Duration(clients+readers) * interval, Timeout: opTimeout, Seed: o.seed,
	})
	return nil
}

// runRound injects one fault and reverts it.
func (r *run) runRound(ctx context.Context, number int) error {
	f := r.nextFault(number)
	faultDuration, recoveryDuration := r.sampleDuration(200*time.Millisecond, r.maxFaultDuration), r.sampleDuration(0, r.maxFaultDuration/2)
	total := r.load.TotalStats()
	fmt.Printf("%7.1fs %8d answered %5d errors   %s, for %.1fs\n", time.Since(r.startedAt).Seconds(), total.Completed, total.ErrorCount(), f.name, faultDuration.Seconds())

	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := errors.Join(f.inject(ctx), testutil.Sleep(ctx, faultDuration)); err != nil {
		return err
	}
	if err := errors.Join(f.revert(ctx), testutil.Sleep(ctx, recoveryDuration), r.CheckUnexpectedExits(), r.load.Violation(), r.txnLoad.Violation()); err != nil {
		return err
	}
	if (number+1)%faultsPerSettling == 0 {
		return r.waitForConvergence(ctx)
	}
	return nil
}

func (r *run) finish(ctx context.Context, faultCount int) error {
	ctx, cancel := context.WithTimeout(ctx, 2*stepTimeout)
	defer cancel()
	if err := errors.Join(r.waitForConvergence(ctx), r.waitForService(ctx)); err != nil {
		return err
	}
	checkResult, err := r.load.Finish(ctx)
	txnResult, txnErr := r.txnLoad.Finish(ctx)
	if err := errors.Join(err, txnErr); err != nil {
		return err
	}
	if err := errors.Join(r.waitForConvergence(ctx), r.CheckRingID(ctx, r.ringID, r.Peers...), r.runCommand(ctx, "check"), r.CheckUnexpectedExits()); err != nil {
		return err
	}
	for i, t := range r.load.StatsByTransport() {
		name := "dialled"
		if i > 0 {
			name = r.Peers[i-1].Name
		}
		fmt.Printf("%-8s %8d answered %6d unavailable %5d unknown\n", name, t.Completed, t.Unavailable, t.Unknown)
	}
	for i, stats := range r.txnLoad.StatsByClient() {
		fmt.Printf("%-16s %6d committed %6d unavailable %5d unknown\n", r.txnClientNames[i], stats.Committed, stats.Unavailable, stats.Unknown)
	}
	fmt.Printf("PASS: %d faults, %d operations linearizable, %d write-once keys present, %d audits exact across %d transfers, "+
		"%d list transactions strictly serializable, one ring ID, and all copies equal\n",
		faultCount, checkResult.CheckedCount, checkResult.WrittenCount, txnResult.AuditCount, txnResult.TransferCount, txnResult.ListTxnCount)
	return nil
}

// waitForService waits until each transport has completed consecutive operations without an
// error. A history of only errors would be linearizable too.
func (r *run) waitForService(ctx context.Context) (err error) {
	for index := range r.transports {
		err = cmp.Or(err, waitForConsecutiveSuccesses(ctx, func() (int, int) {
			stats := r.load.StatsByTransport()[index]
			return stats.Completed, stats.ErrorCount()
		}))
	}
	for index := range r.txnTransports {
		err = cmp.Or(err, waitForConsecutiveSuccesses(ctx, func() (int, int) {
			stats := r.txnLoad.StatsByClient()[index]
			return stats.Committed, stats.Unavailable + stats.Unknown
		}))
	}
	return err
}

func waitForConsecutiveSuccesses(ctx context.Context, readCounts func() (successCount, errorCount int)) error {
	const requiredSuccessCount = 20
	baseSuccessCount, baseErrorCount := readCounts()
	return testutil.Poll(ctx, func() error {
		successCount, errorCount := readCounts()
		if errorCount > baseErrorCount {
			baseSuccessCount, baseErrorCount = successCount, errorCount
		}
		if successCount < baseSuccessCount+requiredSuccessCount {
			return errors.New("clients are not served although the faults are over")
		}
		return nil
	})
}

func (r *run) waitForConvergence(ctx context.Context) error {
	return r.runCommand(ctx, "wait", fmt.Sprint("--peers=", len(r.Peers)))
}

func (r *run) runCommand(ctx context.Context, args ...string) error {
	result, err := r.RunCommand(ctx, r.Peers[0], nil, args...)
	if err == nil && result.ExitCode != 0 {
		fmt.Print(result.Stdout)
		return fmt.Errorf("rondo %s exited with %d: %s", args[0], result.ExitCode, result.Stderr)
	}
	return err
}

func (r *run) sampleDuration(low, high time.Duration) time.Duration {
	return low + time.Duration(r.random.Int64N(int64(high-low)))
}
