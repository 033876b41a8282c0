//! Plain calls to any route, over the client's TLS and proxies.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;

use super::{FETCHED_BYTES, Link, parse};
use crate::Client;
use crate::error::Result;
use crate::options::check_key;

/// A change waits up to ten seconds for the learner, and a large catalog takes longer.
const TIMEOUT: Duration = Duration::from_secs(120);

/// For the command line. Each `path` follows `/v1/bandits`.
pub struct Admin(Link);

#[expect(missing_docs, reason = "each method is the HTTP method of its name")]
impl Admin {
    pub fn new(url: &str, key: Option<String>, ca_file: Option<&Path>) -> Result<Self> {
        key.as_deref().map_or(Ok(()), check_key)?;
        let mut options = Client::builder(url, "").timeout(TIMEOUT);
        (options.key, options.ca_file) = (key, ca_file.map(Into::into));
        Link::new(&options).map(Self)
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        let request = self.0.agent.get(self.url(path));
        Self::read(&self.0.exchange(request, |it| it.call(), FETCHED_BYTES)?)
    }

    pub fn delete(&self, path: &str) -> Result<Value> {
        let request = self.0.agent.delete(self.url(path));
        Self::read(&self.0.exchange(request, |it| it.call(), FETCHED_BYTES)?)
    }

    pub fn put(&self, path: &str, body: &Value) -> Result<Value> {
        self.send(self.0.agent.put(self.url(path)), body)
    }

    pub fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.send(self.0.agent.post(self.url(path)), body)
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.0.base.trim_end_matches('/'))
    }

    fn send(
        &self,
        request: ureq::RequestBuilder<ureq::typestate::WithBody>,
        body: &Value,
    ) -> Result<Value> {
        let (request, body) = (request.content_type("application/json"), body.to_string());
        Self::read(
            &self
                .0
                .exchange(request, |it| it.send(body), FETCHED_BYTES)?,
        )
    }

    fn read(answer: &[u8]) -> Result<Value> {
        match answer.is_empty() {
            true => Ok(Value::Null),
            false => Ok(parse(answer)?),
        }
    }
}
