# For hosted agents whose build needs only pip.
ARG BASE
FROM ${BASE}

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates python3-pip python3-venv \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*
