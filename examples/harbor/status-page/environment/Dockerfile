# bashpar sets this to the Debian image that it builds on.
ARG BASHPAR_DEBIAN=debian:bookworm-slim
FROM ${BASHPAR_DEBIAN}
RUN apt-get update && apt-get install -y --no-install-recommends busybox \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /srv
