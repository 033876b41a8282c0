//! HTTP to one bandit of one server.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use ureq::http::{Response, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body, RequestBuilder};

use crate::ClientBuilder;
use crate::error::{Error, Result, ensure};

/// A pool is never larger than the server's largest model.
const ANSWER_BYTES: u64 = 1 << 30;

pub(crate) struct Link {
    config: ureq::config::Config,
    agent: Agent,
    base: String,
    authorization: Option<String>,
}

fn tls(ca_file: Option<&Path>) -> Result<TlsConfig> {
    let found = match ca_file {
        Some(path) => {
            std::fs::metadata(path).map_err(Error::io(path))?;
            rustls_native_certs::load_certs_from_paths(Some(path), None)
        }
        None => rustls_native_certs::load_native_certs(),
    };
    ensure!(
        !found.certs.is_empty(),
        "found no certificate to trust; name a PEM file of them as ca_file"
    );
    let roots = (found.certs.iter()).map(|der| Certificate::from_der(der).to_owned());
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum keys, but builds far faster than the other"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let config = TlsConfig::builder()
        .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
        .unversioned_rustls_crypto_provider(Arc::new(provider));
    Ok(config.build())
}

impl Link {
    pub(crate) fn new(options: &ClientBuilder) -> Result<Self> {
        let url = options.url.trim_end_matches('/');
        let parsed = url.parse::<Uri>().unwrap_or_default();
        ensure!(
            matches!(parsed.scheme_str(), Some("http" | "https")) && !url.contains(['?', '#']),
            "the server's address must be like http://host:port or https://host/path"
        );
        let timeout = Some(options.timeout);
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(concat!("pgts-client/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(timeout)
            .timeout_per_read(timeout)
            .timeout_per_write(timeout);
        if parsed.scheme_str() == Some("https") {
            config = config.tls_config(tls(options.ca_file.as_deref())?);
        }
        let config = config.build();
        Ok(Self {
            agent: config.new_agent(),
            config,
            base: format!("{url}/v1/bandits/{}", options.bandit),
            authorization: options.key.as_ref().map(|key| format!("Bearer {key}")),
        })
    }

    /// A link to the same place that shares no connection with this one.
    pub(crate) fn apart(&self) -> Self {
        Self {
            config: self.config.clone(),
            agent: self.config.new_agent(),
            base: self.base.clone(),
            authorization: self.authorization.clone(),
        }
    }

    pub(crate) fn get(&self, route: &str, query: Option<(&str, &str)>) -> Result<Vec<u8>> {
        let request = self.agent.get(format!("{}{route}", self.base));
        read(self.with_key(request).query_pairs(query).call())
    }

    pub(crate) fn post(&self, route: &str, json: &[u8]) -> Result<Vec<u8>> {
        let request = self.agent.post(format!("{}{route}", self.base));
        read(
            self.with_key(request)
                .content_type("application/json")
                .send(json),
        )
    }

    fn with_key<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        match &self.authorization {
            Some(value) => request.header("Authorization", value),
            None => request,
        }
    }
}

fn read(answer: Result<Response<Body>, ureq::Error>) -> Result<Vec<u8>> {
    #[derive(Deserialize)]
    struct Refusal {
        error: Cause,
    }
    #[derive(Deserialize)]
    struct Cause {
        message: String,
    }

    let unavailable = |cause: ureq::Error| Error::Unavailable(cause.to_string());
    let mut answer = answer.map_err(unavailable)?;
    let status = answer.status();
    let body = answer.body_mut().with_config().limit(ANSWER_BYTES);
    let body = body.read_to_vec().map_err(unavailable)?;
    if status.is_success() {
        return Ok(body);
    }
    let message = serde_json::from_slice(&body).map_or_else(
        |_| status.canonical_reason().unwrap_or_default().to_owned(),
        |refusal: Refusal| refusal.error.message,
    );
    Err(match status.as_u16() {
        status @ (408 | 429 | 500..) => Error::Unavailable(format!("{status} {message}")),
        status => Error::Refused { status, message },
    })
}

/// An answer that is not the server's, such as a proxy's page, counts as an outage.
pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|cause| Error::Unavailable(format!("its answer cannot be read: {cause}")))
}
