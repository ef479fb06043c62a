#!/bin/sh
# Installs an npm package in a draft folder, and moves it into place only when it is whole.
# Arguments: PROGRAM_DIR NAME PACKAGE_JSON PROGRAM switch|beside [NODE_FOLDER NODE_RELEASE_URL]
set -eu
program_dir=$1 name=$2 wanted=$3 program=$4 place=$5 node=${6:-} release=${7:-}
draft=$program_dir/draft.$$

fail() {
  echo "error: $1" >&2
  exit 1
}

fetch() {
  if command -v curl >/dev/null; then
    curl -fsSL -o "$1" "$release/$1"
  elif command -v wget >/dev/null; then
    wget -q -O "$1" "$release/$1"
  else
    fail "fetching Node needs curl or wget"
  fi
}

fetch_node() {
  case $(uname -m) in
  x86_64) arch=x64 ;;
  aarch64 | arm64) arch=arm64 ;;
  *) arch=$(uname -m) ;;
  esac
  build=node-${release##*/}-$(uname -s | tr '[:upper:]' '[:lower:]')-$arch
  echo "fetching $build"
  fetch SHASUMS256.txt
  fetch "$build.tar.gz"
  sum=$(sha256sum "$build.tar.gz" 2>/dev/null || shasum -a 256 "$build.tar.gz")
  grep -Fqx "$sum" SHASUMS256.txt || fail "$build.tar.gz doesn't match its checksum"
  tar -xzf "$build.tar.gz"
  "$build/bin/node" --version || fail "that Node doesn't run here; install npm with the system's packages"
  [ -d "$node" ] || mv "$build" "$node"
}

# A second signal would end the clean-up.
trap 'trap "" INT HUP TERM; cd /; rm -rf "$draft"; rmdir "$program_dir" 2>/dev/null || :' EXIT
trap 'trap "" INT HUP TERM; exit 130' INT HUP TERM
mkdir -p "$draft/package"
cd "$draft"

if [ -n "$node" ]; then
  [ -d "$node" ] || fetch_node
  PATH=$node/bin:${PATH:-/usr/bin:/bin}
fi

if [ ! -d "$program_dir/$name" ]; then
  cd package
  printf '%s\n' "$wanted" >package.json
  npm install --no-audit --no-fund --no-update-notifier --no-progress
  [ -x "node_modules/.bin/$program" ] || fail "the package has no program called $program"
  [ -z "$node" ] || ln -sf "$node/bin/node" node_modules/.bin/node
  cd "$program_dir"
  [ -d "$name" ] || mv "$draft/package" "$name"
fi

[ "$place" = switch ] || exit 0
# Earlier versions stay, since sessions may be running them.
ln -sfn "$name" "$program_dir/current"
rm -f "$program_dir/located"
