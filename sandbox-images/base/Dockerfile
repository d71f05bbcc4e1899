# What every room runs in. The manager sends the wrapper when a container starts, and always
# starts it as user 1000, so an image built on this one can still install packages.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        bash-static binutils bsdextrautils curl file gawk git iproute2 jq lsof patch procps \
        python-is-python3 python3 sqlite3 xxd \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/* \
    && useradd --uid 1000 --user-group --home-dir /tmp --no-create-home --shell /bin/bash agent \
    && install --directory --owner agent --group agent /work

WORKDIR /work
