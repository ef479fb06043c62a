# Runs on the box, fed to `sh` on stdin. It is one compound command that never returns, so the shell
# has read all of it before the host sends anything else, and never takes what follows for commands.
# The host fills in what stands between @ signs.
{
  say() { printf '\n%s %s\n' '@MARKER@' "$*"; }

  # The words of the program that failed go first, as lines of their own.
  fail() {
    [ -z "$part" ] || rm -f "$part"
    printf '\n%s\n' "$2"
    say "$1"
    exit 1
  }

  start_if_installed() {
    case $("$shelf/$1/drover-sidecar" sidecar --version 2>/dev/null </dev/null) in
      drover-sidecar*)
        say starting
        export DROVER_KNOWN_ID='@KNOWN_ID@' DROVER_OTHER_IDS='@OTHER_IDS@'
        exec "$shelf/$1/drover-sidecar" @ARGUMENTS@
        ;;
    esac
  }

  # The host sends nothing after the binary until it hears from us, so reading ahead does no harm.
  receive() {
    LC_ALL=C && export LC_ALL
    if [ "$(echo ab | head -c 1 2>/dev/null)" = a ]; then
      head -c "$size" >"$part"
      return
    fi
    # A read from a pipe may come up short, so dd runs until all is there.
    have=0
    while [ "$have" -lt "$size" ]; do
      dd bs=65536 count=$(((size - have + 65535) / 65536)) >>"$part" || return
      had=$have
      have=$(($(wc -c <"$part")))
      [ "$have" -gt "$had" ] || return
    done
  }

  # The open file outlasts its name, so no second file can be left behind.
  unpack() {
    LC_ALL=C && export LC_ALL
    # shellcheck disable=SC2094
    { umask 077 && rm -f "$part" && "$form" -d >"$part" && chmod 700 "$part"; } <"$part"
  }

  part=
  [ ! -t 0 ] || fail terminal
  [ -n "$HOME" ] || fail homeless
  shelf=$HOME/.drover/bin
  platform=$(uname -sm)
  # shellcheck disable=SC2043
  for candidate in @CANDIDATES@; do
    # shellcheck disable=SC2254
    case $platform in ${candidate%:*}) start_if_installed "${candidate#*:}" ;; esac
  done
  forms=plain
  [ "$({ echo ab | gzip | gzip -d; } 2>/dev/null)" != ab ] || forms=$forms,gzip
  # With the options of scripts/build-sidecars, which BusyBox lacks.
  [ "$({ echo ab | xz --check=sha256 --x86 --lzma2=preset=0 | xz -d; } 2>/dev/null)" != ab ] || forms=$forms,xz
  say platform "$forms" "$platform"

  while read -r hash size form; do
    part=$shelf/@MARKER@.part
    words=$({ umask 077 && LC_ALL=C mkdir -p "$shelf" && LC_ALL=C dd if=/dev/null of="$part" && chmod 700 "$part"; } 2>&1) ||
      fail unwritable "$words"
    # An empty file is a script that succeeds, wherever programs may run.
    words=$("$part" 2>&1 </dev/null) || fail noexec "$words"
    words=$(receive 2>&1) || fail unwritable "$words"
    if [ "$form" != plain ]; then
      "$form" -t <"$part" 2>/dev/null || fail damaged
      words=$(unpack 2>&1) || fail unwritable "$words"
    fi
    if sum=$(sha256sum 2>/dev/null <"$part") && [ "${sum%% *}" != "$hash" ]; then
      fail damaged
    fi
    if ! sum=$("$part" sidecar print-hash 2>&1 </dev/null); then
      rm -f "$part"
      printf '\n%s\n' "$sum"
      say unfit
      continue
    fi
    case $sum in *"$hash"*) ;; *) fail damaged ;; esac
    words=$({ umask 077 && LC_ALL=C mkdir -p "$shelf/$hash" && mv -f "$part" "$shelf/$hash/drover-sidecar"; } 2>&1) ||
      fail unwritable "$words"
    start_if_installed "$hash"
    fail vanished
  done
  exit 1
}
