# Programs that Debian 12 lacks come from conda-forge, into .tools/.

# from_conda FOLDER PACKAGE...
from_conda() {
    local folder=$TOOLS/$1
    shift
    [ ! -e "$folder/.complete" ] || return 0
    have micromamba || die "this needs $* from conda-forge. Install micromamba and try again."
    say "Installing from conda-forge into .tools/: $*"
    quietly micromamba create --yes --prefix "$folder" --override-channels --channel conda-forge "$@"
    touch "$folder/.complete"
}

# provide_compose: make `docker compose` work, leaving the user's Docker settings alone.
provide_compose() {
    have docker || apt_install docker-cli
    if docker compose version >/dev/null 2>&1; then return; fi
    from_conda compose docker-compose
    DOCKER_HOST=${DOCKER_HOST:-$(docker context inspect --format '{{.Endpoints.docker.Host}}')}
    export DOCKER_HOST DOCKER_CONFIG=$TOOLS/compose/config
    mkdir -p "$DOCKER_CONFIG/cli-plugins"
    ln -sf "$TOOLS/compose/bin/docker-compose" "$DOCKER_CONFIG/cli-plugins/"
}

REAL_PATH='import os, sys; print(os.path.realpath(sys.executable))'

# find_python REQUEST VERSION: print the real path of a Python. If none here meets the request, that
# version comes from conda-forge or, without micromamba, from uv's own downloads.
find_python() {
    local python=$1
    if ! uv python find --no-project "$1" >/dev/null 2>&1 && have micromamba; then
        from_conda "python-$2" "python=$2"
        python=$TOOLS/python-$2/bin/python
    fi
    uv run --quiet --isolated --no-project --python "$python" python -c "$REAL_PATH"
}
