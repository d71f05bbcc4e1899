# Provides all that the default and slow suites run on.

provide_host_tools() {
    [ "$(uname)" = Linux ] || return 0
    # A bubblewrap sandbox sees the host's /usr, so the host needs the tools of the base image.
    need bwrap:bubblewrap /usr/bin/python3:python3 /usr/bin/git:git /usr/bin/sqlite3:sqlite3 \
        /usr/bin/curl:curl /usr/bin/jq:jq /usr/bin/xxd:xxd /usr/bin/file:file /usr/bin/gawk:gawk \
        /usr/bin/python:python-is-python3 /usr/bin/patch:patch /usr/bin/strings:binutils \
        /usr/bin/hexdump:bsdextrautils /usr/bin/ss:iproute2 /usr/bin/lsof:lsof \
        pgrep:procps bash-static
}

provide_browser() {
    if have chromium; then return; fi
    if grep -qsx ID=debian /etc/os-release; then
        apt_install chromium
    else
        # Ubuntu's package is a snap, which Playwright can't drive.
        say "Installing Playwright's Chromium and the libraries it needs"
        quietly .venv/bin/playwright install $(have apt-get && echo --with-deps) --only-shell chromium
    fi
}

provide_images() {
    provide_engine
    provide_debian
    say "Building the images that the tests use"
    .venv/bin/python -m tests.support.images
}

# run_tests VENV PYTEST_ARGUMENT...
run_tests() {
    local venv=$1
    shift
    # One more than the cores, since a test spends much of its time waiting for a container.
    "$venv/bin/pytest" --numprocesses $(($(getconf _NPROCESSORS_ONLN) + 1)) --maxprocesses 8 \
        --dist loadfile "$@"
}
