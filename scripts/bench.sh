#!/usr/bin/env bash
# Measures Rondo beside Valkey, etcd and go-libp2p-kad-dht, and prints one table.
# Run it on an idle Linux machine; -help lists the flags.
#
# Usage: scripts/bench.sh [-rounds N] [-seconds N] [-only REGEXP] [SECTION...]
#
# The sections are valkey, etcd, txn, kad, wide, big and idle; the default is all. The
# data goes under TMPDIR. valkey, txn, wide and big need Valkey's programs on PATH, which
# .ci/install-redis-tools provides. A failed request makes it exit with 1, and a
# missed target is only marked.
set -euo pipefail

cd "$(dirname "$0")/.."
temp_directory=$(mktemp -d)

cleanup() {
	for job in $(jobs -pr); do
		kill "$job" 2>/dev/null || true
	done
	wait
	rm -rf "$temp_directory"
}
trap cleanup EXIT
trap 'exit 130' INT TERM HUP

args=" $* "
# is_selected PATTERN succeeds if such a section is named, or none is.
is_selected() {
	local named=" ($1) " any=' (valkey|etcd|txn|kad|wide|big|idle|--?h|--?help) '
	[[ $args =~ $named || ! $args =~ $any ]]
}

if is_selected 'valkey|txn|wide|big' && ! command -v valkey-benchmark >/dev/null; then
	echo "valkey-benchmark is not on PATH; run .ci/install-redis-tools DIR, and add DIR/bin" >&2
	exit 2
fi

go build -o "$temp_directory/bin/" ./cmd/rondo
go build -C bench -o "$temp_directory/bin/" ./compare
if is_selected 'etcd|txn'; then
	go build -C bench -o "$temp_directory/bin/" ./etcd
fi

# In the background, so that a signal reaches the trap at once.
PATH=$temp_directory/bin:$PATH TMPDIR=$temp_directory "$temp_directory/bin/compare" "$@" &
wait $!
