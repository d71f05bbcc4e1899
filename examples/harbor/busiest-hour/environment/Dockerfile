# bashpar sets this to the Debian image that it builds on.
ARG BASHPAR_DEBIAN=debian:bookworm-slim
FROM ${BASHPAR_DEBIAN}
WORKDIR /app
COPY requests.log .
