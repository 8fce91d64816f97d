#!/usr/bin/env bash
# Measures the background work of three real peers: whether expiry keeps up with a
# writer, what counting the keys costs, and how soon disk space returns. Run it on an
# idle Linux machine; --help lists the sections and their sizes.
#
# Usage: scripts/storage-bench.sh [-scale X] [-memory] [expiry|count|refresh|flush|orphan]...
#
# A failed request, a wrong count, or space that does not return makes it exit with 1.
# Needs only Go, and at -scale 10 about 20 GiB of disk space.
set -euo pipefail

cd "$(dirname "$0")/.."
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
go build -o "$temp_directory/storagebench" ./tests/storagebench
"$temp_directory/storagebench" "$@"
