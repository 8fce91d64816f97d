#!/usr/bin/env bash
# Plants one bug at a time in the protocol, and fails unless the simulator catches it, within the seeds that
# its tests always run or in a named scenario test. Each run ends at its first failure.
# The source is not touched: the build uses an overlay.
#
#   scripts/planted-bugs.sh [PATTERN]   plants only the bugs whose names match PATTERN
set -euo pipefail
cd "$(dirname "$0")/.."

pattern=${1:-}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
missed=0
export GOGC=400 # for the compiler and the trials, which otherwise spend a third of their time on GC

# plant NAME FILE ORIGINAL MUTATION [TEST]
plant() {
	local name=$1 file=$2 original=$3 mutation=$4 test=${5:-TestTrials} source verdict
	[[ $name =~ $pattern ]] || return 0
	source=$(<"$file")
	if [[ $source != *"$original"* ]]; then
		echo "$file no longer contains: $original" >&2
		exit 2
	fi
	printf '%s\n' "${source/"$original"/"$mutation"}" >"$work/planted.go"
	printf '{"Replace": {"%s": "%s"}}' "$PWD/$file" "$work/planted.go" >"$work/overlay.json"
	go test -c -vet=off -ldflags='-s -w' -overlay "$work/overlay.json" -o "$work/sim.test" ./internal/sim
	"$work/sim.test" -test.failfast -test.run "^$test\$" >"$work/out" 2>&1 || true
	if [[ $test == TestTrials ]]; then
		verdict=$(sed -n 's/^.*\.go:[0-9]*: \(seed [0-9]*:\)/\1/p' "$work/out" | sort -k2,2n | sed -n 1p)
	else
		verdict=$(sed -n "s/^ *[a-z_]*_test\.go:[0-9]*: /$test: /p" "$work/out" | sed -n 1p)
	fi
	if [[ -z $verdict ]]; then
		verdict="NOT CAUGHT: $(tail -n 1 "$work/out")"
		missed=1
	fi
	printf '%-40s %s\n' "$name" "${verdict:0:130}"
}

plant "acknowledge before the sync" internal/protocol/replica/follower.go \
	'f.loop.Disk.Sync(func() { f.onSynced(in, s) })' 'f.onSynced(in, s)'
plant "skip the repair" internal/protocol/replica/repair.go \
	'o.repairKeys(session, slices.Compact(keys), finish)' 'finish(session)'
plant "skip the lease wait" internal/protocol/replica/repair.go \
	'if remaining <= 0 {' 'if true {' TestWriteWaitsForTheLeaseOfAnIsolatedHolder
plant "promote a learner early" internal/protocol/view/plan.go \
	'if s.Copied {' 'if true {'
plant "forget a vote in a crash" internal/protocol/view/persist.go \
	't.votes.Set(v.Arc, v.vote)' '_ = v'
plant "accept a late duplicate" internal/protocol/replica/client_sessions.go \
	'seq <= session.seq' 'false'
plant "retry without querying the outcome" internal/protocol/router/attempt.go \
	'c.inDoubtSeq, c.inDoubtSince = c.unresolvedWriteSeq(), c.sentAt' '_ = c'
plant "set no dirty flag" internal/protocol/replica/dirty.go \
	't.flags[flag.key] = flag' '_ = flag'
plant "trust a rolled-back directory" internal/protocol/peer/barrier.go \
	'case p.detector.IsRolledBack(lastSeen):' 'case false:'
plant "skip the checks after a leased read" internal/protocol/replica/reader.go \
	'!r.dirty.has(read.state.Key) && r.follower.repairCount == read.repairCount &&' ''
plant "found without listening" internal/protocol/bootstrap/joiner.go \
	'remaining > 0 && j.config.FixedAddress' 'false' TestWipedFirstPeerIsInvited
plant "found while a seed is silent" internal/protocol/bootstrap/joiner.go \
	'err := r.findSilentSeed(); err != nil' 'err := r.findSilentSeed(); false' TestWipedPeerWaitsForEveryAddressOfAName
plant "mix memory and disk" internal/protocol/bootstrap/joiner.go \
	'case !ring.Memory && c.Memory:' 'case false:'
plant "start a clone" internal/protocol/bootstrap/duplicate.go \
	's.finish(&DuplicateError{s.Peer, address})' '_ = address'
plant "recover from the oldest complete copy" internal/protocol/recovery/plan.go \
	'case rank.compare(bestRank) > 0:' 'case rank.HolderEpoch != 0 && (bestRank.HolderEpoch == 0 || rank.compare(bestRank) < 0):'
plant "force a view below a known epoch" internal/protocol/recovery/plan.go \
	'Epoch: p.epoch, Holders' 'Epoch: max(1, base.Epoch-1), Holders'
plant "rank a partial copy as complete" internal/protocol/replica/transfer.go \
	't.transferChunk(session)' 't.sendSnapshotEnd(session); t.transferChunk(session)'
plant "acknowledge from one disk" internal/protocol/replica/mincopies.go \
	'min(o.minCopies, len(o.table.Roster()))' '1'
plant "drop a stopping peer's vote" internal/protocol/view/plan.go \
	'filter(union(s.View.Voters, inactive), s.isNotLeaving)' 'filter(s.View.Voters, func(m ReplicaID) bool { return len(inactive) > 8 || !s.State(m).IsDeparting() })'
plant "keep outdated copies on a full disk" internal/protocol/reconciler/reclaim.go \
	'r.deleteCopies(round.replicated)' ''

plant "drop the vote at commit" internal/protocol/replica/apply.go \
	'f.intents.resolve(intent, record.Resolution)' 'f.intents.resolve(intent, record.Resolution); f.intents.dropCommitted(record.Vote.Txn)' TestDeadCoordinatorBlocksKeysBriefly
plant "set no fence" internal/protocol/replica/votes.go \
	'o.clientSessions.fence(c.Vote.Txn, o.loop.Now().Mono)' '' TestLatePrepareIsFenced
plant "prepare in a later epoch" internal/protocol/router/attempt.go \
	'c.Request.Op == replica.OpPrepare && c.inDoubtSeq == 0' 'false' TestLatePrepareIsFenced
plant "revoke a pinned vote" internal/protocol/replica/votes.go \
	'c.Op == OpRevoke && intent.State == IntentPrepared' 'c.Op == OpRevoke && intent.State <= IntentPinned' TestPinnedVoteIsNotRevoked
plant "leave compared keys unlocked" internal/protocol/replica/intent_table.go \
	't.byKey[intent.Key] = stored' 'if intent.Write != nil { t.byKey[intent.Key] = stored }'
plant "ignore intents in a leased read" internal/protocol/replica/reader.go \
	' || r.intents.hasPendingWrite(key)' ''
plant "ignore intents in a scan" internal/protocol/replica/scan.go \
	'c.arrivedAt); found {' 'c.arrivedAt); found && false {'
plant "expire a locked key" internal/protocol/replica/locks.go \
	' && !isExpired:' ':' TestLockedKeyDoesNotExpire
plant "repair without intents" internal/protocol/replica/repair.go \
	', Intents: o.intents.list(newKeyFilter(states))' ''
plant "send no intents to learners" internal/protocol/replica/repair.go \
	'keys = append(keys, intent.Key)' '_ = intent' TestIntentsMoveWithTheirArc
plant "ignore deletes in an absent version" internal/protocol/replica/apply.go \
	's.deleteCounts[hashPoint(change.Point)%deleteBucketCount]++' '' TestAbsentVersionChangesWithADelete
plant "skip the check of a local snapshot" internal/protocol/replica/apply.go \
	'*f.changeCount(point)++' '' TestLocalSnapshotIsAtomicUnderPreemption
plant "read a snapshot only once" internal/protocol/txn/execution.go \
	'case !reply.Results.First.SawSameState(&p.Reply.Results.First):' 'case false:'

exit "$missed"
