#!/usr/bin/env bash
# Runs real peers in network namespaces, under load, through kill -9, SIGSTOP,
# partitions, graceful stops and wiped data directories. Single-key operations must be
# linearizable, transactions strictly serializable, and the total of every audit exact.
# Every copy and each peer's ring ID are checked at the end.
#
# Usage: scripts/torture.sh [-seed N] [-peers N] [-rate N] [DURATION]    1m by default
#
# A run continues past DURATION until each kind of fault has occurred once.
#
# Needs Linux, root, iproute2 and nftables. Without them it prints the reason and exits with
# 77, or with 1 when CI=true. It does not change the machine's own network.
set -euo pipefail

cd "$(dirname "$0")/.."
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
# Not go run, which turns every exit code into 1.
go build -o "$temp_directory/torture" ./tests/torture
"$temp_directory/torture" "$@"
