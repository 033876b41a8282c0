//! Rewards, visitors' events and logins, from their JSON.

use pgts_client::{Client, Track};
use pgts_wire::Label;
use pgts_wire::batch::LoggedReward;
use pgts_wire::time::Time;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::calls::{Result, parse};

pub fn reward(client: &Client, json: &str) -> Result<bool> {
    client.reward(parse::<LoggedReward>(json)?.into())
}

pub fn track(client: &Client, json: &str) -> Result<bool> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Sent {
        unit: Label,
        event: String,
        properties: Map<String, Value>,
        id: Option<Label>,
        time: Option<Time>,
    }
    let sent: Sent = parse(json)?;
    let mut track = Track::new(sent.unit.0, sent.event);
    track =
        (sent.properties.into_iter()).fold(track, |all, (name, value)| all.property(name, value));
    track = sent.id.into_iter().fold(track, |all, id| all.id(id.0));
    let time = sent.time.map(|time| time.seconds()).transpose()?;
    client.track(time.into_iter().fold(track, Track::time))
}

pub fn identify(client: &Client, json: &str) -> Result<bool> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Sent {
        unit: Label,
        anonymous_id: Label,
    }
    let sent: Sent = parse(json)?;
    client.identify(&sent.unit.0, &sent.anonymous_id.0)
}
