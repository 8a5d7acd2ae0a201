# The server. compose.yaml runs it with PostgreSQL. Alone, it keeps SQLite in its volume.

# Debian drops old versions of its packages, so they cannot be pinned.
# hadolint global ignore=DL3008

FROM docker.io/library/debian:trixie-slim AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3-venv \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN python3 -m venv /opt/agentsettings \
    && /opt/agentsettings/bin/pip install --no-cache-dir --constraint requirements.lock . uv==0.14.0

FROM docker.io/library/debian:trixie-slim
# MCP presets start with npx, or with uvx from the step above. Bubblewrap is their sandbox.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl git npm python3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/agentsettings agentsettings \
    && install --directory --owner 10001 --group 10001 --mode 700 /var/lib/agentsettings
COPY --from=build /opt/agentsettings /opt/agentsettings

# Container engines usually stop bubblewrap from working. Scripts and stdio servers could then read
# the keys, so they are refused. compose.yaml shows how to let the sandbox work.
ENV AGENTSETTINGS_REQUIRE_SANDBOX=1 \
    AGENTSETTINGS_HOME=/var/lib/agentsettings \
    PATH=/opt/agentsettings/bin:/usr/local/bin:/usr/bin:/bin
USER 10001:10001
WORKDIR /var/lib/agentsettings
VOLUME /var/lib/agentsettings
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8000/healthz"]
ENTRYPOINT ["agentsettings"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
