#!/usr/bin/env bash
# Measures a real peer's resident memory, and the latency of 1 MiB requests and of
# the probes, while stalled and greedy clients load both gateways. Run it on an idle
# Linux machine; --help lists the kinds of client.
#
# Usage: scripts/overload-bench.sh [-clients N] [-for DURATION] [-only TEXT] [-memory]
#
# A failed request of the well-behaved client, or a peer that exits, makes it exit
# with 1. A figure over its target is only marked with "!". Needs only Go.
set -euo pipefail

cd "$(dirname "$0")/.."
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
go build -o "$temp_directory/overloadbench" ./tests/overloadbench
"$temp_directory/overloadbench" "$@"
