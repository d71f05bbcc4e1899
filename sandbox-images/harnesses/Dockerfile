# What hosted agents are built and run in: the base image with pip, Node.js and three agent CLIs.
ARG BASE
FROM ${BASE}

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates nodejs npm python3-pip python3-venv ripgrep \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*

# The certificates that the manager trusts, for a network that inspects TLS.
COPY trusted.pem /tmp/
RUN NODE_EXTRA_CA_CERTS=/tmp/trusted.pem npm install --global --cache /tmp/npm \
        @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 opencode-ai@1.19.5 \
    && claude --version && codex --version && opencode --version \
    && rm -rf /tmp/* /root/.[a-z]*
