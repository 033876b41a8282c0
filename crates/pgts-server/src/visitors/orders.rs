//! Events that share an id, as the lines of an order do, and its refund may.
//!
//! The first to come keeps the id, and the others get their names and items added to it. All of
//! them are placed as the earliest is, so a refund is charged to the decision that earned the sale.

use foldhash::{HashMap, HashSet};

use crate::error::Result;
use crate::store::aliases::People;
use crate::store::arrivals::{Arrivals, Fate};
use crate::store::events::{self, Event};
use crate::store::rewards::Join;
use crate::time::Micros;

/// What tells an event from the others of its order. An order may be refunded in parts.
fn suffix(event: &Event) -> String {
    let refund = (event.value < 0.0).then(|| event.value.to_string());
    let parts = [Some(&*event.name), event.item.as_deref(), refund.as_deref()];
    format!(
        " ({})",
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    )
}

/// The id that an event was sent with.
fn order_id(event: &Event) -> &str {
    event.id.strip_suffix(&suffix(event)).unwrap_or(&event.id)
}

/// The events that have not come before, as they are to be stored.
pub fn sift(join: &mut Join, arrivals: &mut Arrivals, sent: Vec<&Event>) -> Result<Vec<Event>> {
    let stored = events::known(join.db, join.bandit, sent.iter().map(|event| &*event.id))?;
    let mut known: HashSet<_> = stored.iter().map(|event| event.id.clone()).collect();
    let of = |event: &Event| (event.id.clone(), suffix(event));
    let mut firsts: HashMap<_, _> = stored.iter().map(of).collect();
    let (mut all, mut renamed) = (Vec::from_iter(sent.into_iter().cloned()), Vec::new());
    for event in &mut all {
        event.stored = join.now;
        if event.time == Event::NOW {
            event.time = join.now;
        }
        let (id, own) = of(event);
        if *firsts.entry(id).or_insert_with(|| own.clone()) != own {
            event.id += &own;
            renamed.push(&*event.id);
        }
    }
    let stored = events::known(join.db, join.bandit, renamed.into_iter())?;
    known.extend(stored.into_iter().map(|event| event.id));
    for event in all.extract_if(.., |event| !known.insert(event.id.clone())) {
        arrivals.add(join.now, &event.name, Fate::Duplicate, 1);
    }
    Ok(all)
}

/// Adds to some `stored` events the others of their orders, and those of the `new` ones' orders.
pub fn add_related(
    join: &mut Join,
    people: &People,
    new: &[Event],
    stored: &mut Vec<Event>,
) -> Result<()> {
    // A new event that has kept its id is the first of its order.
    let later = new.iter().filter(|event| order_id(event) != event.id);
    let sought = later.chain(stored.iter());
    let units = sought.clone().flat_map(|event| people.ids(&event.unit));
    let mut found = events::since(join.db, join.bandit, units.map(|unit| (unit, 0)))?;
    let orders: HashSet<_> = sought.map(order_id).collect();
    let held: HashSet<_> = stored.iter().map(|event| &*event.id).collect();
    found.retain(|event| orders.contains(order_id(event)) && !held.contains(&*event.id));
    stored.extend(found);
    Ok(())
}

/// Each event with the time of the earliest among them that has its visitor and its order's id.
pub fn with_starts(people: &People, events: Vec<Event>) -> Vec<(Event, Micros)> {
    let key = |event: &Event| {
        (
            people.ids(&event.unit)[0].to_owned(),
            order_id(event).to_owned(),
        )
    };
    let mut starts = HashMap::default();
    for event in &events {
        let start = starts.entry(key(event)).or_insert(event.time);
        *start = event.time.min(*start);
    }
    let with_start = |event: Event| {
        let start = starts[&key(&event)];
        (event, start)
    };
    events.into_iter().map(with_start).collect()
}
