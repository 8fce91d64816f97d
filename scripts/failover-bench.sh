#!/usr/bin/env bash
# Measures start-up times, and the effect of faults on clients, on real peers with
# default settings. Run it on an idle machine; --help lists the modes.
#
# Usage: scripts/failover-bench.sh [-runs N] [-only TEXT] [-for DURATION] [-rtt DURATION] [MODE...]
#
# An error, a lost write, a stale read or a view change without a fault makes it
# exit with 1. A time over its target is only marked with "!". Needs only Go.
set -euo pipefail

cd "$(dirname "$0")/.."
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
go build -o "$temp_directory/failoverbench" ./tests/failoverbench
"$temp_directory/failoverbench" "$@"
