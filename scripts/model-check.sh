#!/usr/bin/env bash
# Searches the Spin models in model/ exhaustively, then plants bugs in them one
# at a time and fails unless each is caught. See model/README.md.
#
# Usage: scripts/model-check.sh    CC names the C compiler, cc by default
set -euo pipefail

readonly memory_limit_mib=2048
readonly depth_limit=100000
readonly cc=${CC:-cc}

fail() {
	echo "model-check: $*" >&2
	exit 1
}

fail_with_report() {
	cat report >&2
	fail "$@"
}

# Skips if the tool $1 is missing, except in CI, where a skip would look like a pass.
require_tool() {
	command -v "$1" >/dev/null && return
	[[ ${CI:-} != true ]] || fail "$1 is not installed ($2)"
	echo "model-check: skipped, as $1 is not installed ($2)" >&2
	exit 0
}

require_tool spin "apt install spin, or brew install spin"
require_tool "$cc" "Spin needs a C compiler to build its verifier"

build_dir=$(mktemp -d)
trap 'rm -rf "$build_dir"' EXIT
cp "$(dirname "${BASH_SOURCE[0]}")"/../model/*.pml "$build_dir"
cd "$build_dir"

# By default Spin preprocesses with gcc, regardless of CC.
run_spin() {
	spin "-P$cc -E -x c" "$@"
}

# run_search OPTIMIZATION MODEL [DEFINE...] writes Spin's result to the file "report".
run_search() {
	local optimization=$1 model=$2
	shift 2
	run_spin "${@/#/-D}" -a "$model.pml" >report 2>&1 || fail_with_report "Spin rejected $model.pml"
	# Every step touches shared state, so partial order reduction would only cost time.
	"$cc" "$optimization" -w -DSAFETY -DNOREDUCE -DMEMLIM=$memory_limit_mib -o pan pan.c
	./pan -n -m$depth_limit >report 2>&1 || fail_with_report "the verifier for $model.pml failed"
}

replay_counterexample() {
	local model=$1
	shift
	run_spin "${@/#/-D}" -t -p "$model.pml" || true
}

print_result() {
	printf '%-7s %9d states  %s\n' "$1" "$(awk '/states, stored/ { print $1 }' report)" "$2"
}

expect_safe() {
	run_search -O2 "$@"
	if ! grep -q 'errors: 0$' report; then
		replay_counterexample "$@" >&2
		fail_with_report "$*: Spin found the counterexample above"
	fi
	# The verifier also reports no errors when it aborts at a limit.
	if grep -Eq 'Search not completed|max search depth too small|MEMLIM|out of memory' report; then
		fail_with_report "$*: the search was incomplete"
	fi
	print_result safe "$*"
}

expect_caught() {
	# These searches end early, so compiling takes longer than running.
	run_search -O0 "$@"
	grep -q 'assertion violated' report || fail_with_report "$*: the planted bug was not caught"
	grep -q 'invalid array index' report && fail_with_report "$*: the model overran an array"
	print_result caught "$*"
}

# Each model's bugs are planted within bounds found safe, so only the bug can fail them.
agreement=(agreement VOTERS=3 BALLOTS=3)
point=(point PEERS=2 EPOCHS=2 WRITES=2 CRASHES=2 OWNER_READS=1)
retry=(retry OWNERS=2 EPOCHS=2 ATTEMPTS=5)
long_retry=(retry OWNERS=2 EPOCHS=3 ATTEMPTS=4)
txn=(txn KEYS=2 TXNS=2 WRITE_SKEW=1)
three_key_txn=(txn KEYS=3 TXNS=1 WRITE_SKEW=0)

expect_safe "${agreement[@]}"
expect_safe agreement VOTERS=5 BALLOTS=2
expect_safe "${point[@]}"
expect_safe point PEERS=2 EPOCHS=2 WRITES=2 CRASHES=1 OWNER_READS=1 SESSION_RESTARTS=1
expect_safe point PEERS=2 EPOCHS=3 WRITES=1 CRASHES=1 OWNER_READS=1
expect_safe point PEERS=3 EPOCHS=2 WRITES=1 CRASHES=1 OWNER_READS=0
expect_safe point PEERS=3 EPOCHS=2 WRITES=1 CRASHES=0 OWNER_READS=1
expect_safe point PEERS=3 EPOCHS=3 WRITES=1 CRASHES=0 OWNER_READS=0 LEARNER_EPOCHS=2
expect_safe "${retry[@]}"
expect_safe "${long_retry[@]}"
expect_safe "${txn[@]}"
expect_safe txn KEYS=2 TXNS=2 WRITE_SKEW=0
expect_safe "${three_key_txn[@]}"

for bug in FORGET_VOTE FORGET_PROMISE; do
	expect_caught "${agreement[@]}" "$bug"
done
for bug in ACK_BEFORE_SYNC SKIP_REPAIR SKIP_LEASE_WAIT PROMOTE_EARLY READ_DIRTY_KEY \
	FORGET_LEASE REVOKE_BEFORE_SYNC READ_AFTER_BARRIER; do
	expect_caught "${point[@]}" "$bug"
done
for bug in ACCEPT_LATE_DUPLICATE RUN_CANCELLED IGNORE_BOOT; do
	expect_caught "${retry[@]}" "$bug"
done
# This one needs an owner that loses the key and gets it back.
expect_caught "${long_retry[@]}" ACCEPT_OLD_EPOCH
for bug in COMMIT_DROPS_VOTE RELEASE_EARLY SKIP_FENCE PREPARE_IN_LATER_EPOCH QUERY_IN_EARLIER_EPOCH \
	SKIP_COMPARE_LOCK READ_IGNORES_INTENT REVOKE_IGNORES_PIN REVOKE_MISSING_VOTE COMMIT_WHILE_REVOKING \
	FORGET_PIN PREFER_ABORT; do
	expect_caught "${txn[@]}" "$bug"
done
# This one needs a third key that is still prepared.
expect_caught "${three_key_txn[@]}" DROP_VOTE_EARLY

echo "All searches were complete and safe, and every planted bug was caught."
