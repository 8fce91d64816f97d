#!/usr/bin/env bash
# Builds one archive of the rondo command for each target, and their SHA256SUMS.
#
# Usage: scripts/release.sh [OS/ARCH...]    Linux, macOS and Windows on amd64 and arm64 by default
#
# The archives go to dist/VERSION. VERSION is the output of git describe, unless it is set.
# Needs tar, and zip for Windows.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
	echo "release.sh: $*" >&2
	exit 2
}

(($#)) || set -- {linux,darwin,windows}/{amd64,arm64}
version=${VERSION:-$(git describe --tags --always --dirty)} || fail "outside a git checkout, set VERSION"
[[ $version =~ ^[[:alnum:]][[:alnum:].+_-]*$ ]] || fail "the version \"$version\" cannot be part of a file name"

# A build takes minutes, so all targets are validated before the first.
known=$(go tool dist list)
for target; do
	grep -qxF -- "$target" <<<"$known" || fail "unknown target \"$target\"; name one as OS/ARCH, such as linux/amd64"
	[[ $target != windows/* ]] || command -v zip >/dev/null || fail "$target needs the zip command"
done

out=$PWD/dist/$version
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
mkdir -p "$out"

for target; do
	name=rondo-$version-${target/\//-}
	echo "building $name" >&2
	mkdir -p "$temp_directory/$name"
	# Without cgo the program needs no C library, and any machine can build it.
	CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} \
		go build -trimpath -ldflags "-s -w -X main.releaseVersion=$version" -o "$temp_directory/$name/" ./cmd/rondo
	cp -R README.md CHANGELOG.md docs deploy "$temp_directory/$name"
	if [[ $target == windows/* ]]; then
		(cd "$temp_directory" && zip -qrX - "$name") >"$temp_directory/$name.zip"
	else
		tar -C "$temp_directory" -czf "$temp_directory/$name.tar.gz" "$name"
	fi
	mv "$temp_directory/$name".* "$out"
done

sum=(sha256sum)
command -v sha256sum >/dev/null || sum=(shasum -a 256) # macOS has no sha256sum
(cd "$out" && "${sum[@]}" rondo-* >SHA256SUMS)
echo "$out"
