# The base image's /etc, with a hosts file. An engine that sets up no network leaves that empty.
ARG BASE
FROM ${BASE}

RUN cp -a /etc /.bashpar && : >/.bashpar/resolv.conf \
    && printf '127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n' >/.bashpar/hosts
