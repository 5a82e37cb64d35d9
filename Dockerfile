ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY requirements/run.txt .
RUN python -m venv /opt/pickup && /opt/pickup/bin/pip install --no-cache-dir -r run.txt
COPY pyproject.toml README.md LICENSE ./
COPY service service
RUN /opt/pickup/bin/pip install --no-cache-dir --no-deps .

FROM ${BASE_IMAGE}
# Debian keeps only the current version of a package, so a pinned Git would stop building.
# The state folder is open to all, since the container may be run as any user.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --home-dir /home/pickup pickup \
    && install -d /workspace /home/pickup /etc/pickup \
    && install -d -m 0777 /var/lib/pickup \
    && printf '%s\n' .DS_Store '._*' Thumbs.db desktop.ini .directory '**/.claude/settings.local.json' \
        > /etc/pickup/gitignore
COPY --from=build /opt/pickup /opt/pickup
# With glibc's defaults, each thread keeps a heap and freed blocks of its own, and a busy server's memory creeps up.
ENV GLIBC_TUNABLES=glibc.malloc.arena_max=1:glibc.malloc.tcache_count=0
ENV PATH=/opt/pickup/bin:$PATH \
    HOME=/home/pickup \
    PYTHONDONTWRITEBYTECODE=1 \
    PICKUP_ROOT=/workspace \
    PICKUP_BIND=0.0.0.0:8000 \
    PICKUP_STATE_DIR=/var/lib/pickup \
    PICKUP_GIT_EXCLUDES=/etc/pickup/gitignore
USER 10001:10001
WORKDIR /
EXPOSE 8000
# Compose uses this check too. Unlike urllib, http.client ignores http_proxy.
HEALTHCHECK --interval=15s --timeout=10s --start-period=10s \
    CMD ["python", "-I", "-c", "import http.client as h, os; c = h.HTTPConnection(os.getenv('PICKUP_BIND') or '127.0.0.1:8000'); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["pickup"]
CMD ["serve"]
