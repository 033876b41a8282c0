# The pgts server. From the repository's root:
#
#   docker build --file deploy/Dockerfile --tag pgts .
#   docker run --env PGTS_API_KEY --publish 127.0.0.1:8080:8080 --volume pgts:/data pgts

FROM rust:1.95-bookworm AS build
ARG PROFILE=release
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN cargo build --locked --profile "$PROFILE" --workspace --bin pgts \
 && mkdir -p out && cp target/*/pgts out/pgts

FROM debian:bookworm-slim
# The certificates are for a database behind TLS, and curl is for the health check.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates curl \
 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin pgts \
 && install --directory --owner pgts --mode 700 /data
COPY --from=build /source/out/pgts /usr/local/bin/pgts

# With no PGTS_DATABASE, the data is in pgts.db in this folder.
WORKDIR /data
VOLUME /data
USER 10001
EXPOSE 8080
HEALTHCHECK --interval=10s --start-period=60s CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8080/healthz"]
ENTRYPOINT ["pgts"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
