# Agent Settings with PostgreSQL.
#
#   make .env                   generates the keys and the database's password; keep a copy
#   docker compose up --wait    builds and starts it, at http://localhost:8000
#   docker compose logs app     shows the link that creates the first owner
#
# Put any other setting in .env too. For other machines to reach it, put an HTTPS proxy in front,
# and set AGENTSETTINGS_PUBLIC_URL. Also set AGENTSETTINGS_PROXIES to the address that the proxy
# arrives from, which for a proxy on this host is the gateway of the network agentsettings_default.

name: agentsettings

services:
  app:
    build:
      context: .
      dockerfile: Containerfile
    env_file: .env
    environment:
      DATABASE_URL: postgres://agentsettings:${POSTGRES_PASSWORD:?run make .env}@db/agentsettings
      AGENTSETTINGS_SECRET_KEY: ${AGENTSETTINGS_SECRET_KEY:?run make .env}
      AGENTSETTINGS_ENCRYPTION_KEY: ${AGENTSETTINGS_ENCRYPTION_KEY:?run make .env}
      AGENTSETTINGS_PUBLIC_URL: ${AGENTSETTINGS_PUBLIC_URL:-http://localhost:${HOST_PORT:-8000}}
    ports:
      - 127.0.0.1:${HOST_PORT:-8000}:8000
    networks: [default, database]
    volumes:
      - data:/var/lib/agentsettings
    depends_on:
      db:
        condition: service_healthy
    restart: unless-stopped
    init: true
    stop_grace_period: 60s # Requests under way get 25 seconds.
    read_only: true
    tmpfs:
      - /tmp:exec,mode=1777
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges:true
      # Scripts and stdio MCP servers are refused until their sandbox can make namespaces. These
      # lines allow that under Docker, at the price of weaker walls around the container itself.
      # - seccomp=unconfined
      # - apparmor=unconfined
      # - systempaths=unconfined

  db:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_USER: agentsettings
      POSTGRES_DB: agentsettings
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make .env}
    networks: [database]
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that creates the database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, agentsettings]
      interval: 5s
      start_period: 1m
    restart: unless-stopped
    stop_grace_period: 60s
    shm_size: 256mb

networks:
  database:
    internal: true

volumes:
  data:
  database:
