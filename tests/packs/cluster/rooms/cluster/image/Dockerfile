ARG BASE
FROM ${BASE}
USER root
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-15 && rm -rf /var/lib/apt/lists/*
RUN ln -s /usr/lib/postgresql/15/bin/* /usr/local/bin/
USER 1000
