# Provides a Docker engine and the Debian image that every other image is built on.
# The Python of an environment that holds bashpar.
PROJECT_PYTHON=.venv/bin/python
LOCAL_DEBIAN=bashpar-debian:bookworm
HUB_DEBIAN=debian:bookworm-slim

# with_client PYTHON: run a line with the client that the product itself would use.
with_client() { "$PROJECT_PYTHON" -c "import docker; client = docker.from_env(); $1"; }
engine_answers() { with_client 'client.ping()' 2>/dev/null; }

need_engine_packages() {
    local wanted="dockerd:docker.io $*"
    # Where the kernel has AppArmor on, the engine can't start a container without its parser.
    if grep -qs Y /sys/module/apparmor/parameters/enabled; then
        wanted="$wanted apparmor_parser:apparmor"
    fi
    need $wanted
}

# start_engine 'LAUNCHER' DOCKERD_OPTION...: start an engine that shares nothing with any other,
# point DOCKER_HOST at it, and remove it at exit. ENGINE is its folder.
start_engine() {
    local launcher=$1 deadline=$((SECONDS + 60))
    shift
    ENGINE=$(mktemp -d /var/tmp/bashpar-engine.XXXXXX)
    echo '{}' >"$ENGINE/daemon.json"
    at_exit "stop_engine $ENGINE"
    # In a session of its own, it outlives a Ctrl-C for long enough to remove its containers.
    as_root sh -c 'exec setsid --fork "$@" </dev/null >"$0" 2>&1' "$ENGINE/log" $launcher dockerd \
        --config-file "$ENGINE/daemon.json" --host "unix://$ENGINE/socket" --group "$(id -gn)" \
        --data-root "$ENGINE/data" --exec-root "$ENGINE/exec" --pidfile "$ENGINE/pid" \
        --containerd-namespace "${ENGINE##*/}" --containerd-plugins-namespace "${ENGINE##*/}.p" "$@"
    export DOCKER_HOST=unix://$ENGINE/socket
    unset DOCKER_CONTEXT DOCKER_TLS_VERIFY DOCKER_CERT_PATH
    until engine_answers; do
        if [ $SECONDS -ge $deadline ] || grep -qs '^failed to start daemon' "$ENGINE/log"; then
            tail -n 20 "$ENGINE/log" >&2
            die "the private Docker engine didn't start; the end of its log is above."
        fi
        sleep 0.2
    done
}

stop_engine() {
    local folder=$1 pid
    say "Removing the private Docker engine"
    if pid=$(cat "$folder/pid" 2>/dev/null); then
        DOCKER_HOST=unix://$folder/socket with_client \
            '[client.api.remove_container(c, force=True) for c in client.api.containers()]' 2>/dev/null
        as_root sh -c "kill $pid"
        for _ in $(seq 300); do
            [ -e "$folder/pid" ] && [ -e "/proc/$pid" ] && sleep 0.1 || break
        done
    fi
    awk -v under="$folder/" 'index($2, under) == 1 { print $2 }' /proc/mounts | sort -r |
        while read -r mount; do as_root umount "$mount"; done
    as_root rm -rf --one-file-system "$folder"
}

# provide_engine: use the engine that answers, as it is; otherwise start a private one.
provide_engine() {
    # Without a working client, a healthy engine would look like one that doesn't answer.
    "$PROJECT_PYTHON" -c 'import docker' || die "$PROJECT_PYTHON can't import Docker's client."
    if engine_answers; then return; fi
    [ "$(uname)" = Linux ] || die "no Docker engine answers. Start Docker and try again."
    # An engine told to have no bridge deletes docker0, even if that is another engine's.
    [ ! -e /sys/class/net/docker0 ] || die "this machine has a Docker engine that doesn't answer you.
Start it, or join its group: sudo usermod -aG docker $(id -un), then log in again."
    need_engine_packages
    say "No Docker engine answers: starting a private one, with no bridge and no firewall rules"
    start_engine '' --bridge=none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false
}

# provide_debian: leave the engine with a Debian 12 image, made here if no registry answers.
provide_debian() {
    local root=.tools/debian-bookworm.tar
    [ -z "${BASHPAR_BASE_IMAGE:-}" ] || return 0
    with_client "exit(not any(map(client.images.list, ['$LOCAL_DEBIAN', '$HUB_DEBIAN'])))" && return
    if [ ! -e "$root" ]; then
        say "Pulling $HUB_DEBIAN"
        with_client "client.images.pull('$HUB_DEBIAN')" 2>/dev/null && return
        say "No registry answers: making a Debian 12 root in .tools/ with mmdebstrap"
        need mmdebstrap
        [ -e /usr/share/keyrings/debian-archive-keyring.gpg ] || apt_install debian-archive-keyring
        as_root mmdebstrap --quiet --variant=apt --format=tar --dpkgopt=force-unsafe-io \
            --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
            --dpkgopt='path-exclude=/usr/share/locale/*' bookworm - >"$root.part"
        mv "$root.part" "$root"
    fi
    say "Importing $root as $LOCAL_DEBIAN"
    with_client "client.api.import_image_from_file('$root', *'$LOCAL_DEBIAN'.split(':'))"
}
