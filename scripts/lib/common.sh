# Sourced by every script: moves to the checkout and provides system packages and `.venv`.
# It keeps to bash 3.2, which is what macOS has.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
TOOLS=$PWD/.tools
PATH=$PATH:/usr/sbin:/sbin
UV_VERSION=0.14.0
PYTHON=${PYTHON:-python3}
# Without its cache, every Python process would spend seconds compiling.
unset PYTHONDONTWRITEBYTECODE

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif have sudo; then
        sudo --preserve-env=http_proxy,https_proxy,no_proxy "$@"
    else
        die "this step needs root, and sudo isn't installed: $*"
    fi
}

# at_exit COMMAND: run it when the script ends in any way, the last one registered first.
CLEANUP=:
at_exit() { CLEANUP="$1 || true; $CLEANUP"; }
trap 'trap "" INT TERM HUP; eval "$CLEANUP"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP

# quietly COMMAND...: show its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || { printf '%s\n' "$output" >&2; return 1; }
}

apt_install() {
    have apt-get || die "this needs $*. Install that with your package manager and try again."
    say "Installing with apt: $*"
    quietly as_root scripts/lib/apt-install.sh "$@"
}

# need PROGRAM[:PACKAGE]...: install the packages of the programs that are missing.
need() {
    local entry missing=
    for entry; do have "${entry%%:*}" || missing="$missing ${entry##*:}"; done
    [ -z "$missing" ] || apt_install $missing
}

# The system's certificates, unlike the ones that uv carries, include those of a company's proxy.
uv() { UV_SYSTEM_CERTS=1 "$TOOLS/uv-$UV_VERSION/bin/uv" "$@"; }

provide_uv() {
    local home=$TOOLS/uv-$UV_VERSION
    [ ! -x "$home/bin/uv" ] || return 0
    "$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        die "bashpar needs Python 3.11 or later. Name one like this: make demo PYTHON=python3.12"
    "$PYTHON" -c 'import ensurepip' 2>/dev/null ||
        apt_install "$("$PYTHON" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')"
    say "Installing uv $UV_VERSION into .tools/"
    "$PYTHON" -m venv --clear "$home"
    quietly "$home/bin/python" -m pip install --only-binary :all: "uv==$UV_VERSION"
}

# provide_venv UV_SYNC_OPTION...: bring `.venv` up to the lock file, uninstalling nothing.
provide_venv() {
    provide_uv
    local sync=(sync --quiet --frozen --inexact "$@")
    [ -x .venv/bin/python ] || sync+=(--python "$PYTHON")
    if [ ! -x .venv/bin/python ] || ! uv "${sync[@]}" --check 2>/dev/null; then
        say "Installing the Python packages of uv.lock into .venv"
        uv "${sync[@]}"
    fi
}
