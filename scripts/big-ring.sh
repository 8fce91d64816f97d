#!/usr/bin/env bash
# Grows a ring of real processes with default settings, and checks every key, the
# fullest peer's load and the hops of lookups.
#
# Usage: scripts/big-ring.sh [-peers N] [-namespaces]    100 peers on loopback by default
#
# -namespaces needs Linux, root and iproute2.
set -euo pipefail

cd "$(dirname "$0")/.."
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
go build -o "$temp_directory/bigring" ./tests/bigring
"$temp_directory/bigring" "$@"
