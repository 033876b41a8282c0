//! HTTP to one bandit of one server.

mod admin;
mod failure;
mod proxy;
mod tls;

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use pgts_decide::POOL_FORMAT;
use serde::Deserialize;
use ureq::http::{Response, Uri};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{
    ConnectProxyConnector, Connector, SocksConnector, TcpConnector,
};
use ureq::{Agent, Body, ProxyProtocol, RequestBuilder};

pub use self::admin::Admin;
pub(crate) use self::failure::{Blame, Failure, shortened};
use self::tls::TlsConnector;
use crate::ClientBuilder;
use crate::error::{Result, ensure};

/// The longest answers: a pool or a catalog, and a receipt for a batch.
const FETCHED_BYTES: u64 = 1 << 30;
const RECEIPT_BYTES: u64 = 16 << 20;

/// A body that trickles may take this many timeouts in all.
const TIMEOUTS_PER_BODY: u32 = 60;

pub(crate) type Answer<T> = Result<T, Failure>;

#[derive(Clone)]
pub(crate) struct Link {
    agent: Agent,
    tls: TlsConnector,
    base: String,
    key: Arc<ArcSwapOption<String>>,
    /// The same for every spelling of the server's address.
    pub address: u32,
}

fn agent(config: ureq::config::Config, tls: &TlsConnector) -> Agent {
    let connector = SocksConnector::default()
        .chain(ConnectProxyConnector::default())
        .chain(TcpConnector::default())
        .chain(tls.clone());
    Agent::with_parts(config, connector, DefaultResolver::default())
}

fn address(uri: &Uri, is_https: bool) -> u32 {
    let host = uri.host().unwrap_or_default().to_ascii_lowercase();
    let port = uri.port_u16().unwrap_or(if is_https { 443 } else { 80 });
    let path = uri.path().trim_end_matches('/');
    // The names of spooled files hold this, so it must never change.
    crc32fast::hash(format!("{host}:{port}{path}").as_bytes())
}

impl Link {
    pub(crate) fn new(options: &ClientBuilder) -> Result<Self> {
        let url = options.url.trim_end_matches('/');
        let uri = url.parse::<Uri>().unwrap_or_default();
        ensure!(
            matches!(uri.scheme_str(), Some("http" | "https")) && !url.contains(['?', '#']),
            "the server's address must be like http://host:port or https://host/path"
        );
        let is_https = uri.scheme_str() == Some("https");
        let proxy = proxy::for_server(&uri, |name| std::env::var(name).ok())?;
        let protocol = proxy.as_ref().map(ureq::Proxy::protocol);
        let tls = match is_https || protocol == Some(ProxyProtocol::Https) {
            true => TlsConnector::trusting(options.ca_file.as_deref())?,
            false => TlsConnector::default(),
        };
        let silence = Some(options.timeout);
        let whole = Some(options.timeout * TIMEOUTS_PER_BODY);
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(proxy)
            .user_agent(format!(
                "pgts-client/{} pool/{POOL_FORMAT}",
                env!("CARGO_PKG_VERSION")
            ))
            .timeout_connect(silence)
            .timeout_per_read(silence)
            .timeout_per_write(silence)
            .timeout_send_body(whole)
            .timeout_recv_response(whole)
            .timeout_recv_body(whole);
        Ok(Self {
            agent: agent(config.build(), &tls),
            tls,
            base: format!("{url}/v1/bandits/{}", options.bandit),
            key: ArcSwapOption::from_pointee(options.key.clone()).into(),
            address: address(&uri, is_https),
        })
    }

    /// A link to the same place that shares no connection with this one.
    pub(crate) fn apart(&self) -> Self {
        Self {
            agent: agent(self.agent.config().clone(), &self.tls),
            ..self.clone()
        }
    }

    pub(crate) fn get(&self, route: &str, query: Option<(&str, &str)>) -> Answer<Vec<u8>> {
        let request = self.agent.get(format!("{}{route}", self.base));
        // A cache on the way would hold back the pool, and the server's time with it.
        let request = request.header("Cache-Control", "no-cache");
        self.exchange(request.query_pairs(query), |it| it.call(), FETCHED_BYTES)
    }

    /// Sends a batch, which only the bandit of this instance may store.
    pub(crate) fn post_batch(&self, json: &[u8], instance: Option<u64>) -> Answer<Vec<u8>> {
        let request = self.agent.post(format!("{}/batch", self.base));
        let request = request.query_pairs(instance.map(|number| ("instance", number.to_string())));
        let request = request.content_type("application/json");
        self.exchange(request, |it| it.send(json), RECEIPT_BYTES)
    }

    pub(crate) fn set_key(&self, key: &str) {
        self.key.store(Some(Arc::new(key.into())));
    }

    /// Sends a request with the key, and reads at most `limit` bytes of its answer.
    fn exchange<B>(
        &self,
        mut request: RequestBuilder<B>,
        send: impl FnOnce(RequestBuilder<B>) -> Result<Response<Body>, ureq::Error>,
        limit: u64,
    ) -> Answer<Vec<u8>> {
        let key = self.key.load_full();
        if let Some(key) = &key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        self.read(send(request), limit).map_err(|cause| {
            // The refusal of a key that has been replaced meanwhile says nothing of the new one.
            match matches!(cause.status, Some(401 | 403)) && *self.key.load() != key {
                true => Failure::outage("the key was being replaced"),
                false => cause,
            }
        })
    }

    fn read(&self, answer: Result<Response<Body>, ureq::Error>, limit: u64) -> Answer<Vec<u8>> {
        let broken = |cause| Failure::of_transport(&cause, self.agent.config().proxy());
        let mut answer = answer.map_err(broken)?;
        if !answer.status().is_success() {
            return Err(Failure::of_answer(answer));
        }
        let body = answer.body_mut().with_config().limit(limit);
        body.read_to_vec().map_err(broken)
    }
}

/// An answer that is not the server's, such as a proxy's page, counts as an outage.
pub(crate) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Answer<T> {
    serde_json::from_slice(json).map_err(|cause| {
        Failure::outage(format!("its answer cannot be read: {cause}")).blaming(Blame::Possible)
    })
}
