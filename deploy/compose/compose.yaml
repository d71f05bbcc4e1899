# A season on one machine: the manager, PostgreSQL, and Caddy for TLS. Settings go in `.env`.
name: bashpar

services:
  manager:
    image: bashpar-manager
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    # Whoever can use the engine's socket is root on the machine anyway. As its owner, the
    # manager needs no knowledge of the machine's groups.
    user: "0:0"
    cap_drop: [ALL]
    # `docker compose cp` keeps a file's owner, and a backup or a key is readable by its owner alone.
    cap_add: [DAC_OVERRIDE]
    security_opt: [no-new-privileges]
    read_only: true
    tmpfs: [/tmp]
    stop_grace_period: 30s
    env_file: .env
    environment:
      BASHPAR_SANDBOX: docker
      BASHPAR_PUBLIC_URL: ${BASHPAR_PUBLIC_URL:-https://${DOMAIN:-localhost}}
      BASHPAR_DATABASE_URL: postgresql://bashpar@database/bashpar
      PGPASSWORD: ${DATABASE_PASSWORD:?copy env.example to .env, and set it there}
      # Only the proxy can reach the manager, so what it says of a client is believed.
      FORWARDED_ALLOW_IPS: "*"
    volumes:
      - data:/data
      - ${ENGINE_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    networks: [front, back]
    depends_on:
      database: {condition: service_healthy}

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: bashpar
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD}
    healthcheck:
      # Over TCP, because the server that only sets up a new database doesn't listen there.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 60
    volumes: [database:/var/lib/postgresql/data]
    networks: [back]

  proxy:
    image: caddy:2
    restart: unless-stopped
    command: [caddy, run, --config, /etc/caddy/Caddyfile]
    environment:
      DOMAIN: ${DOMAIN:-localhost}
    ports: ["${LISTEN_ON:-127.0.0.1}:80:80", "${LISTEN_ON:-127.0.0.1}:443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    networks: [front]

networks:
  front:
  back: {internal: true}

volumes:
  data:
  database:
  certificates:
