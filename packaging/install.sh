#!/bin/sh
# Installs a release of drover: it downloads this platform's archive, checks its hash, and unpacks it.
# Usage: sh install.sh [PREFIX]    (the default is ~/.local)
#
# With --from FOLDER in front, it installs a folder that has an archive's files. With --check, it only checks PREFIX.
set -eu

# scripts/release-files fills these in.
url='@URL@'
version='@VERSION@'

fail() {
  printf 'error: %s\n  hint: %s\n' "$1" "$2" >&2
  exit 1
}

download() {
  case $url in @*) fail "this script names no release" "take install.sh from a release, or run scripts/install" ;; esac
  case $(uname -s) in
    Linux) os=linux ;;
    Darwin) os=macos ;;
    *) fail "there is no archive for $(uname -s)" "drover runs on Linux and macOS, and in WSL" ;;
  esac
  case $(uname -m) in
    x86_64 | amd64) arch=x86_64 ;;
    aarch64 | arm64) arch=aarch64 ;;
    *) fail "there is no archive for $(uname -m)" "build it from its source, with scripts/install" ;;
  esac
  name=drover-$version-$arch-$os
  for file in "$name.tar.gz" SHA256SUMS; do
    curl --fail --silent --show-error --location --output "$scratch/$file" "$url/$file" ||
      fail "can't download $url/$file" "check that curl can reach it, and run this again"
  done
  if command -v sha256sum >/dev/null; then set -- sha256sum; else set -- shasum -a 256; fi
  (cd "$scratch" && "$@" "$name.tar.gz" | grep -Fxqf - SHA256SUMS) ||
    fail "$name.tar.gz has the wrong hash" "run this again; nothing has been installed"
  tar -xzf "$scratch/$name.tar.gz" -C "$scratch"
  tree=$scratch/$name
}

# Each file is renamed into place, since a running drover can't be written to.
put_in_place() {
  (cd "$tree" && find . -type f) | while read -r file; do
    mkdir -p "$prefix/${file%/*}"
    cp "$tree/$file" "$prefix/$file.new"
    mv -f "$prefix/$file.new" "$prefix/$file"
  done
}

# All is in a function, so that a download which is cut short runs nothing.
main() {
  tree='' is_check=''
  case ${1:-} in
    --from) tree=$2 && shift 2 ;;
    --check) is_check=yes && shift ;;
  esac
  case $#:${1:-} in
    0: | 1:[!-]*) prefix=${1:-$HOME/.local} ;;
    *) fail "the only argument is the folder to install in" "leave it out for ~/.local, or name one such as /usr/local" ;;
  esac
  { mkdir -p "$prefix/bin" "$prefix/share" && [ -w "$prefix/bin" ] && [ -w "$prefix/share" ]; } ||
    fail "can't write in $prefix" "name a folder of yours, such as ~/.local"
  [ -z "$is_check" ] || return 0
  prefix=$(cd "$prefix" && pwd)

  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  trap 'exit 130' INT TERM
  [ -n "$tree" ] || download
  put_in_place
  installed=$("$prefix/bin/drover" --version) || fail "it doesn't run on this machine" "build it from its source, with scripts/install"
  echo "installed $installed in $prefix/bin"
  found=$(command -v drover) || true
  if [ "$found" != "$prefix/bin/drover" ]; then
    [ -z "$found" ] || echo "another drover is first on your PATH: $found"
    echo "put this in your shell's profile: export PATH=\"$prefix/bin:\$PATH\""
  fi
}

main "$@"
