# Holds /.bashpar, from which a Docker engine fills a volume.
ARG BASE
FROM ${BASE}

COPY fill.sh /
RUN sh /fill.sh
