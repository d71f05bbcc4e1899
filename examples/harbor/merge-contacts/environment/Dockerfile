# bashpar sets this to the Debian image that it builds on.
ARG BASHPAR_DEBIAN=debian:bookworm-slim
FROM ${BASHPAR_DEBIAN}
RUN useradd --create-home clerk
WORKDIR /home/clerk
COPY lists lists
