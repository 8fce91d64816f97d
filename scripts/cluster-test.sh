#!/usr/bin/env bash
# Runs a ring of real processes through joins, a stop, a leave and a crash, and
# verifies every key and its placement after each change.
#
# Usage: scripts/cluster-test.sh [N]    N peers at first, 8 by default
#
# Needs only Go and standard Unix tools, and is compatible with bash 3.2.
set -euo pipefail

readonly copies=3
readonly single_keys=32 # put, read and looked up one by one, through changing peers
readonly bulk_keys=2000 # imported and exported
readonly total_keys=$((single_keys + bulk_keys))
readonly wait_timeout=60 # seconds for a peer to start or exit, or for the ring to settle

# Peers are numbered from 0. Only live peers have an entry in pids.
pids=()
addrs=()
keys_copied=()

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

clean_up() {
	local status=$? peer log
	trap '' INT TERM HUP PIPE
	set +e
	for peer in $(list_live_peers); do
		kill_peer "$peer"
	done
	if [ "$status" -ne 0 ]; then
		for log in "$temp_directory"/*.log; do
			[ -f "$log" ] || continue
			printf '\n--- end of %s\n' "${log##*/}" >&2
			tail -n 40 "$log" >&2
		done
	fi
	rm -rf "$temp_directory"
	exit "$status"
}

rondo() { "$temp_directory/rondo" "$@"; }

list_live_peers() {
	local peer
	for ((peer = 0; peer < ${#addrs[@]}; peer++)); do
		if [ -n "${pids[peer]:-}" ]; then echo "$peer"; fi
	done
}

# select_peer I prints a live peer, a different one for consecutive I.
select_peer() { list_live_peers | sed -n "$(($1 % ${#pids[@]} + 1))p"; }

# run_via_peer I ARGS... runs a client command through the peer that select_peer gives.
run_via_peer() {
	local peer
	peer=$(select_peer "$1")
	shift
	rondo "$@" --peer "${addrs[peer]}" || fail "rondo $* through peer $peer exited with $?"
}

# extract_field NAME prints each string or number of that name in the JSON on standard input.
extract_field() { grep -oE "\"$1\":(\"[^\"]*\"|[0-9]+)" | cut -d: -f2 | tr -d '"'; }

sum_lines() { awk '{ total += $1 } END { print total + 0 }'; }

# wait_until DESCRIPTION COMMAND... polls until the command succeeds.
wait_until() {
	local description=$1 deadline=$((SECONDS + wait_timeout))
	shift
	until "$@"; do
		[ "$SECONDS" -lt "$deadline" ] || fail "waited ${wait_timeout}s for $description"
		sleep 0.05
	done
}

has_exited() { ! kill -0 "${pids[$1]}" 2>/dev/null; }

is_serving() {
	if has_exited "$1"; then fail "peer $1 exited while starting"; fi
	[ -s "$temp_directory/peer$1.addr" ]
}

# start_peers COUNT starts that many at once, joining the ring if there is one.
start_peers() {
	local first=${#addrs[@]} end=$((${#addrs[@]} + $1)) bootstrap='' peer
	if [ "$first" -gt 0 ]; then bootstrap=${addrs[$(select_peer 0)]}; fi
	for ((peer = first; peer < end; peer++)); do
		# Not through the function rondo, or $! would be a subshell.
		"$temp_directory/rondo" start --data "$temp_directory/peer$peer" --listen 127.0.0.1:0 --copies "$copies" \
			${bootstrap:+--bootstrap "$bootstrap"} >"$temp_directory/peer$peer.addr" 2>"$temp_directory/peer$peer.log" &
		pids[peer]=$!
		addrs[peer]=''
		keys_copied[peer]=0
	done
	for ((peer = first; peer < end; peer++)); do
		wait_until "peer $peer to start" is_serving "$peer"
		addrs[peer]=$(cat "$temp_directory/peer$peer.addr")
	done
}

expect_clean_exit() {
	local status=0
	wait_until "peer $1 to exit" has_exited "$1"
	wait "${pids[$1]}" || status=$?
	unset "pids[$1]"
	[ "$status" -eq 0 ] || fail "peer $1 exited with $status"
}

kill_peer() {
	# The redirection hides the shell's own notice of the kill.
	{ kill -KILL "${pids[$1]}" && wait "${pids[$1]}"; } 2>/dev/null || true
	unset "pids[$1]"
}

wait_until_settled() { run_via_peer 0 wait --peers "${#pids[@]}" --timeout "${wait_timeout}s" >/dev/null; }

# generate_records NAME COUNT prints keys with their values, as export does.
generate_records() {
	awk -v name="$1" -v count="$2" 'BEGIN {
		for (i = 0; i < count; i++) printf "{\"key\":\"%s-%d\",\"value\":\"value %d\"}\n", name, i, i
	}'
}

load_keys() {
	local i
	for ((i = 0; i < single_keys; i++)); do
		run_via_peer "$i" put "single-$i" "value $i"
	done
	generate_records bulk "$bulk_keys" | run_via_peer 1 import >/dev/null
	{ generate_records single "$single_keys" && generate_records bulk "$bulk_keys"; } | sort >"$temp_directory/expected"
}

verify_values() {
	local i value
	for ((i = 0; i < single_keys; i++)); do
		value=$(run_via_peer $((i + 1)) get "single-$i")
		[ "$value" = "value $i" ] || fail "single-$i is '$value'"
	done
	# "more" and "total" are the export's truncation markers, not part of the value.
	run_via_peer 2 export 2>"$temp_directory/export.log" | sed -E "s/,\"(more\":true|total\":$total_keys)[}]\$/}/" | sort >"$temp_directory/exported"
	diff "$temp_directory/expected" "$temp_directory/exported" >"$temp_directory/diff.log" || fail "the export differs from the stored keys"
}

verify_copies() {
	local holders=$((${#pids[@]} < copies ? ${#pids[@]} : copies)) owned held
	run_via_peer 1 check >"$temp_directory/check.log"
	owned=$(extract_field keys_owned <"$temp_directory/ring.json" | sum_lines)
	held=$(extract_field keys_held <"$temp_directory/ring.json" | sum_lines)
	[ "$owned" -eq "$total_keys" ] || fail "the peers own $owned keys, not $total_keys"
	[ "$held" -eq $((total_keys * holders)) ] || fail "the peers hold $held copies, not $holders of each key"
}

# list_positions prints a "POINT PEER" line for each position, clockwise from zero.
list_positions() {
	grep -oE '"peer":"[^"]*"|"positions":\[[^]]*\]' "$temp_directory/ring.json" |
		awk -F'"' '$2 == "peer" { peer = $4; next } { for (i = 4; i < NF; i += 2) print $i, peer }' | sort
}

# list_successors POINT prints the peers that should hold it, the owner first. It reads
# the positions twice to wrap around, and the x keeps awk from comparing numbers.
list_successors() {
	awk -v point="x$1" -v copies="$copies" '
		(NR > FNR || "x" $1 >= point) && !seen[$2]++ && found++ < copies { print $2 }
	' "$temp_directory/positions" "$temp_directory/positions"
}

# verify_lookups compares each lookup with the successors computed here, and records its hops.
verify_lookups() {
	local i lookup expected holders
	list_positions >"$temp_directory/positions"
	for ((i = 0; i < single_keys; i++)); do
		lookup=$(run_via_peer $((i + 2)) lookup "single-$i" --json)
		expected=$(list_successors "$(extract_field point <<<"$lookup" | sed -n 1p)")
		holders=$(sed -E 's/.*"holders":\[([^]]*)\].*/\1/' <<<"$lookup" | tr -d '"' | tr , '\n')
		if [ "$(extract_field owner <<<"$lookup")" != "${expected%%$'\n'*}" ] ||
			[ "$(sort <<<"$holders")" != "$(sort <<<"$expected")" ]; then
			fail "single-$i belongs on ${expected//$'\n'/, }, but its lookup is $lookup"
		fi
		extract_field hops <<<"$lookup"
	done >"$temp_directory/hops"
}

# print_report STEP prints the hops, and the keys that peers have copied since the last report.
print_report() {
	local peer copied moved=0
	for peer in $(list_live_peers); do
		copied=$(rondo status --json --peer "${addrs[peer]}" | extract_field keys_copied | sed -n '$p')
		moved=$((moved + copied - keys_copied[peer]))
		keys_copied[peer]=$copied
	done
	awk -v step="$1" -v peers="${#pids[@]}" -v moved="$moved" '
		{ total += $1; if ($1 > max_hops) max_hops = $1 }
		END { printf "%-26s %5d %9.2f %8d %10d\n", step, peers, total / NR, max_hops, moved }
	' "$temp_directory/hops"
}

verify_ring() {
	wait_until_settled
	run_via_peer 0 ring --json >"$temp_directory/ring.json"
	verify_copies
	verify_values
	verify_lookups
	print_report "$1"
}

main() {
	local peers=${1:-8} joiners peer
	if [ $# -gt 1 ] || ! [[ $peers =~ ^[1-9][0-9]*$ ]]; then
		echo "usage: $0 [N], where N is a number of peers, at least 1" >&2
		exit 2
	fi
	# Three peers will go, and three must remain.
	joiners=$((peers < 3 ? 6 - peers : 3))

	# shellcheck disable=SC2086 # each name is one word
	unset ${!RONDO_*}
	export LC_ALL=C
	temp_directory=$(mktemp -d "${TMPDIR:-/tmp}/rondo-cluster.XXXXXX")
	trap clean_up EXIT
	trap 'exit 130' INT TERM HUP PIPE

	echo "Building rondo"
	go build -C "$(dirname "$0")/.." -o "$(cd "$temp_directory" && pwd)/rondo" ./cmd/rondo
	printf '%-26s %5s %9s %8s %10s\n' STEP PEERS 'MEAN HOPS' 'MAX HOPS' 'KEYS MOVED'

	start_peers 1
	start_peers $((peers - 1))
	wait_until_settled
	load_keys
	verify_ring "put $total_keys keys"

	start_peers "$joiners"
	verify_ring "$joiners peers join"

	# The founder goes first, to show that it is not special. Rondo handles
	# SIGINT itself, so it stops although a script's background jobs ignore that.
	peer=$(select_peer 0)
	kill -INT "${pids[peer]}"
	expect_clean_exit "$peer"
	verify_ring "peer $peer stops (SIGINT)"

	peer=$(select_peer 1)
	run_via_peer 1 leave --timeout "${wait_timeout}s" >/dev/null
	expect_clean_exit "$peer"
	verify_ring "peer $peer leaves"

	peer=$(select_peer 2)
	kill_peer "$peer"
	verify_ring "peer $peer crashes (kill -9)"

	echo "PASS: after each change, all $total_keys keys were right and on exactly their successors"
}

main "$@"
