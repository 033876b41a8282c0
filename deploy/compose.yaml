# The pgts server on PostgreSQL. Put PGTS_API_KEY and POSTGRES_PASSWORD in deploy/.env, then:
#
#   docker compose --file deploy/compose.yaml up --detach

name: pgts

services:
  pgts:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      PGTS_API_KEY: ${PGTS_API_KEY:?give the administrator a long random key}
      PGTS_DATABASE: postgres://pgts@postgres/pgts
      # Apart from the address, a password needs no escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?give the database a password}
    ports:
      # It speaks plain HTTP, so only this machine may reach it. Put a proxy with TLS in front.
      - 127.0.0.1:8080:8080
    depends_on:
      postgres:
        condition: service_healthy
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    # Requests that have begun get ten seconds.
    stop_grace_period: 20s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: pgts
      POSTGRES_DB: pgts
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?give the database a password}
    healthcheck:
      # Over TCP, since the socket also answers while the first start sets the database up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=pgts]
      interval: 2s
      retries: 60
    volumes:
      - postgres:/var/lib/postgresql/data
    restart: unless-stopped

volumes:
  postgres:
