# The manager. Build it from the top of the checkout: docker build -f deploy/Dockerfile .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates python3 \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*

FROM python AS build
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends python3-venv \
    && python3 -m venv /opt/uv \
    && /opt/uv/bin/pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/bashpar UV_SYSTEM_CERTS=1 UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --frozen --no-dev --all-extras --no-install-project
COPY . .
RUN /opt/uv/bin/uv sync --frozen --no-dev --all-extras --no-editable

FROM python
COPY --from=build /opt/bashpar /opt/bashpar
# The data folder is one level down, so that whoever runs the manager makes it and owns it.
RUN install --directory --mode 1777 /data
ENV PATH=/opt/bashpar/bin:$PATH BASHPAR_HOME=/data/bashpar HOME=/tmp
USER 10001:10001
EXPOSE 8470
HEALTHCHECK --interval=5s --start-period=60s \
    CMD ["python3", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8470/healthz')"]
CMD ["bashpar", "serve", "--host", "0.0.0.0", "--port", "8470"]
