# The manager. Build it from the top of the checkout: docker build -f deploy/Dockerfile .
ARG BASE=debian:bookworm-slim
FROM ${BASE}

# The data folder is one level below /data, so that whoever runs the manager makes it and owns it.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates python3-venv \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/* \
    && python3 -m venv /opt/uv \
    && /opt/uv/bin/pip install --no-cache-dir uv==0.14.0 \
    && install --directory --mode 1777 /data
ENV UV_PROJECT_ENVIRONMENT=/opt/bashpar UV_PROJECT=/source UV_SYSTEM_CERTS=1 UV_NO_CACHE=1 \
    PATH=/opt/bashpar/bin:$PATH BASHPAR_HOME=/data/bashpar HOME=/tmp

# The libraries come first, so that an upgrade which keeps them rebuilds only a small layer.
COPY pyproject.toml uv.lock /source/
RUN /opt/uv/bin/uv sync --frozen --no-dev --all-extras --no-install-project
COPY . /source/
RUN /opt/uv/bin/uv sync --frozen --no-dev --all-extras --no-editable

# Backups, exports and seasons' files go in the working folder, and only this one is writable and kept.
WORKDIR /data
USER 10001:10001
HEALTHCHECK --interval=5s --start-period=120s \
    CMD ["python3", "-Ic", "import urllib.request as r; r.urlopen('http://127.0.0.1:8470/healthz')"]
CMD ["bashpar", "serve", "--host", "0.0.0.0", "--port", "8470"]
