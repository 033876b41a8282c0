//! Visitors: which ids are one person, which decision a person keeps, and which decision each of
//! their events rewards. All of it runs under the bandit's lock, so replicas agree.

mod crediting;
mod keeping;
mod merging;
pub mod messages;
mod orders;

pub use self::keeping::{Asked, Instead};
use self::messages::{Link, Showing};
use crate::error::Result;
use crate::store::aliases::People;
use crate::store::arrivals::{Arrivals, Fate};
use crate::store::events::Event;
use crate::store::record::Texts;
use crate::store::rewards::Join;
use crate::store::visits::Visits;
use crate::time::Micros;

/// What one request says of one bandit's visitors.
#[derive(Default)]
pub struct News {
    pub links: Vec<Link>,
    pub showings: Vec<Showing>,
    pub events: Vec<Event>,
    /// The names of the events that were refused before they got here, each with its cause.
    pub refused: Vec<(String, String)>,
}

impl News {
    pub fn len(&self) -> usize {
        self.links.len() + self.showings.len() + self.events.len() + self.refused.len()
    }

    pub fn units(&self) -> impl Iterator<Item = &str> {
        let links = self.links.iter().flat_map(|link| [&link.alias, &link.user]);
        let showings = self.showings.iter().map(|showing| &showing.unit);
        let events = self.events.iter().map(|event| &event.unit);
        links.chain(showings).chain(events).map(String::as_str)
    }
}

/// The visitors of one bandit's part in a transaction. It ends with `finish`.
#[derive(Default)]
pub struct Visitors {
    people: People,
    visits: Visits,
    /// The decisions that might be kept, by their ids.
    keepable: foldhash::HashMap<String, Texts>,
    /// The kept decisions that have been answered again.
    showings: Vec<Showing>,
    /// The events of these units, from these times on, may now belong to other decisions.
    unsettled: Vec<(String, Micros)>,
    arrivals: Arrivals,
}

impl Visitors {
    pub fn new<'a>(join: &mut Join, units: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut visitors = Self::default();
        visitors.people.load(join.db, join.bandit, units)?;
        Ok(visitors)
    }

    pub fn link(&mut self, join: &mut Join, link: &Link) -> Result<()> {
        match self.people.link(join.db, join.bandit, join.now, link)? {
            Ok(true) => {
                self.merge(join, &link.user)?;
                self.unsettled.push((link.user.clone(), 0));
                self.arrivals
                    .add(join.now, messages::LINKS, Fate::Credited, 1);
            }
            Ok(false) => self
                .arrivals
                .add(join.now, messages::LINKS, Fate::Duplicate, 1),
            Err(cause) => self
                .arrivals
                .refuse(join.now, messages::LINKS, cause.to_string()),
        }
        Ok(())
    }

    /// Takes in the showings and the events, once the transaction's decisions are stored.
    pub fn finish(mut self, join: &mut Join, news: &[&News]) -> Result<()> {
        let own = std::mem::take(&mut self.showings);
        let sent = news.iter().flat_map(|news| &news.showings);
        self.show(join, &own.iter().chain(sent).collect::<Vec<_>>())?;
        self.visits.store(join.db, join.bandit)?;
        for (name, cause) in news.iter().flat_map(|news| &news.refused) {
            join.receipts.refused += 1;
            self.arrivals.refuse(join.now, name, cause.clone());
        }
        self.credit(join, news.iter().flat_map(|news| &news.events).collect())?;
        self.arrivals.store(join.db, join.bandit)
    }
}
