# Debian's PostgreSQL and MariaDB, for tests. Each starts with a user `bashpar` whose password is
# $PASSWORD, listens on $ADDRESS:$PORT, and trades durability for speed.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

RUN mkdir /etc/postgresql-common \
    && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.conf \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        --option Dpkg::Options::=--force-confold \
        postgresql mariadb-server-core mariadb-client-core \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*

COPY start-postgres start-mariadb /usr/local/bin/
USER postgres
