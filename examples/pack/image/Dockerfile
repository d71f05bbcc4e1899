# BASE is the image that the shipped rooms run in. This folder is the build context.
ARG BASE
FROM ${BASE}

COPY unseal /usr/local/bin/unseal
RUN chmod 755 /usr/local/bin/unseal
