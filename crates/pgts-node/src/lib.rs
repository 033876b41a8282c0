//! The native half of the package in `node/`. `node/src/native.ts` declares these functions.
//!
//! Requests and rewards come as the JSON that the server takes. Only the numbers of a context and of
//! a decision go through a shared array, since printing and parsing them would cost more than deciding.

mod answer;
mod calls;
mod outcomes;
mod question;

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use neon::prelude::*;
use neon::types::buffer::TypedArray;
use pgts_client::{Client, Error};
use serde::Deserialize;

use self::answer::Answer;
use self::calls::{Result, in_background, json, parse, text, thrown};
use self::question::{Offer, OfferBox};

// A decision makes several small allocations, and the client frees them on another thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Connection {
    url: String,
    bandit: String,
    key: Option<String>,
    poll_ms: Option<f64>,
    timeout_ms: Option<f64>,
    max_queue: Option<usize>,
    spool: Option<Spool>,
    ca_file: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a folder's path, or false")]
enum Spool {
    Folder(PathBuf),
    IsWanted(bool),
}

/// One client, as one JavaScript thread holds it.
struct Held {
    client: Arc<Client>,
    /// They wait here, because none could be passed to JavaScript while the process exits.
    warnings: Arc<Mutex<Vec<String>>>,
    /// Of the features whose numbers come in the shared array.
    names: RefCell<Vec<Arc<str>>>,
    last: RefCell<Option<Answer>>,
}

/// A worker thread that is terminated runs no exit handler, but does run this.
impl Finalize for Held {
    fn finalize<'a, C: Context<'a>>(self, _: &mut C) {
        self.client.close();
    }
}

fn duration(name: &str, milliseconds: f64) -> Result<Duration> {
    Duration::try_from_secs_f64(milliseconds / 1000.0)
        .map_err(|_| Error::Invalid(format!("{name} is {milliseconds}, but must be 0 or more")))
}

impl Held {
    fn connect(to: Connection) -> Result<Self> {
        let warnings = Arc::<Mutex<Vec<_>>>::default();
        let heard = warnings.clone();
        let mut builder = Client::builder(to.url, to.bandit)
            .never_wait()
            .log(move |warning| {
                (heard.lock().unwrap_or_else(PoisonError::into_inner)).push(warning.into());
            });
        builder = to.key.into_iter().fold(builder, |all, key| all.key(key));
        builder = (to.ca_file.into_iter()).fold(builder, |all, path| all.ca_file(path));
        builder = (to.max_queue.into_iter()).fold(builder, |all, most| all.max_queue(most));
        if let Some(length) = to.poll_ms {
            builder = builder.poll(duration("pollMs", length)?);
        }
        if let Some(length) = to.timeout_ms {
            builder = builder.timeout(duration("timeoutMs", length)?);
        }
        builder = match to.spool {
            Some(Spool::Folder(folder)) => builder.spool(folder),
            Some(Spool::IsWanted(false)) => builder.no_spool(),
            _ => builder,
        };
        Ok(Self {
            client: builder.connect()?.into(),
            warnings,
            names: RefCell::default(),
            last: RefCell::default(),
        })
    }

    fn of_last(&self, read: fn(&Answer) -> String) -> Result<String> {
        Ok(self.last.borrow().as_ref().map(read).unwrap_or_default())
    }

    /// The first argument of most functions.
    fn of<'a>(cx: &mut FunctionContext<'a>) -> NeonResult<&'a Self> {
        Ok(cx.argument::<JsBox<Self>>(0)?.as_inner())
    }
}

fn connect(mut cx: FunctionContext) -> JsResult<JsPromise> {
    let options = text(&mut cx, 0)?;
    let work = move || Held::connect(parse(&options)?);
    in_background(&mut cx, work, |cx, held| cx.boxed(held).upcast())
}

fn new_offer(mut cx: FunctionContext) -> JsResult<OfferBox> {
    Ok(cx.boxed(RefCell::new(Offer::default())))
}

fn set_offer(mut cx: FunctionContext) -> JsResult<JsUndefined> {
    let (offer, arms) = (cx.argument::<OfferBox>(0)?, text(&mut cx, 1)?);
    *offer.borrow_mut() = thrown(&mut cx, Offer::read(&arms))?;
    Ok(cx.undefined())
}

fn set_names(mut cx: FunctionContext) -> JsResult<JsUndefined> {
    let (held, names) = (Held::of(&mut cx)?, text(&mut cx, 1)?);
    let names: Vec<String> = thrown(&mut cx, parse(&names))?;
    *held.names.borrow_mut() = names.into_iter().map(Into::into).collect();
    Ok(cx.undefined())
}

fn choose(mut cx: FunctionContext) -> JsResult<JsString> {
    let (held, offer) = (Held::of(&mut cx)?, cx.argument::<OfferBox>(1)?);
    let (mut shared, request) = (cx.argument::<JsFloat64Array>(2)?, text(&mut cx, 3)?);
    let rules = (cx.len() > 4).then(|| text(&mut cx, 4)).transpose()?;
    let (offer, numbers) = (offer.borrow(), shared.as_mut_slice(&mut cx));
    let decided = (offer.question(&held.client, rules.as_deref()))
        .and_then(|offered| question::completed(offered, &request, &held.names.borrow(), numbers))
        .and_then(|question| held.client.choose(question));
    let mut last = held.last.borrow_mut();
    let answer = decided.map(|decision| {
        let answer = Answer::new(decision, last.as_ref(), |arm| {
            offer.payload(&held.client, arm)
        });
        answer.write(numbers);
        last.insert(answer)
    });
    let answer = thrown(&mut cx, answer)?;
    Ok(cx.string(answer.decision.id()))
}

fn write_last(mut cx: FunctionContext) -> JsResult<JsUndefined> {
    let (held, mut shared) = (Held::of(&mut cx)?, cx.argument::<JsFloat64Array>(1)?);
    if let Some(last) = &*held.last.borrow() {
        last.write(shared.as_mut_slice(&mut cx));
    }
    Ok(cx.undefined())
}

/// Exports a function that takes a client and a text, and says whether an event was queued.
fn queueing(
    call: fn(&Client, &str) -> Result<bool>,
) -> impl Fn(FunctionContext) -> JsResult<JsBoolean> {
    move |mut cx| {
        let (held, given) = (Held::of(&mut cx)?, text(&mut cx, 1)?);
        let is_queued = thrown(&mut cx, call(&held.client, &given))?;
        Ok(cx.boolean(is_queued))
    }
}

fn set_key(mut cx: FunctionContext) -> JsResult<JsUndefined> {
    let (held, key) = (Held::of(&mut cx)?, text(&mut cx, 1)?);
    thrown(&mut cx, held.client.set_key(&key))?;
    Ok(cx.undefined())
}

/// Exports a function that takes a client, and gives JSON.
fn reading(read: fn(&Held) -> Result<String>) -> impl Fn(FunctionContext) -> JsResult<JsString> {
    move |mut cx| {
        let found = read(Held::of(&mut cx)?);
        let found = thrown(&mut cx, found)?;
        Ok(cx.string(found))
    }
}

type Wait = fn(&Client, Option<Duration>) -> Result<()>;

/// Its arguments are a client and perhaps a limit in milliseconds.
fn work(cx: &mut FunctionContext, wait: Wait) -> NeonResult<impl FnOnce() -> Result<()> + use<>> {
    let client = Held::of(cx)?.client.clone();
    let limit = (cx.len() > 1)
        .then(|| cx.argument::<JsNumber>(1))
        .transpose()?;
    let limit = limit.map(|limit| duration("timeoutMs", limit.value(cx)));
    Ok(move || wait(&client, limit.transpose()?))
}

/// Exports a call that waits for the server as a promise.
fn promising(wait: Wait) -> impl Fn(FunctionContext) -> JsResult<JsPromise> {
    move |mut cx| {
        let work = work(&mut cx, wait)?;
        in_background(&mut cx, work, |cx, ()| cx.undefined().upcast())
    }
}

/// Exports such a call for the end of a process, where no promise is ever settled.
fn blocking(wait: Wait) -> impl Fn(FunctionContext) -> JsResult<JsUndefined> {
    move |mut cx| {
        let done = work(&mut cx, wait)?();
        thrown(&mut cx, done)?;
        Ok(cx.undefined())
    }
}

#[neon::main]
fn main(mut module: ModuleContext) -> NeonResult<()> {
    module.export_function("connect", connect)?;
    module.export_function("newOffer", new_offer)?;
    module.export_function("setOffer", set_offer)?;
    module.export_function("setNames", set_names)?;
    module.export_function("choose", choose)?;
    module.export_function("writeLast", write_last)?;
    module.export_function("lastArms", reading(|held| held.of_last(Answer::arms)))?;
    module.export_function("lastExtras", reading(|held| held.of_last(Answer::extras)))?;
    module.export_function(
        "needsUnit",
        reading(|held| Ok(json(&held.client.needs_unit()))),
    )?;
    module.export_function("setKey", set_key)?;
    module.export_function("activate", queueing(Client::activate))?;
    module.export_function("reward", queueing(outcomes::reward))?;
    module.export_function("track", queueing(outcomes::track))?;
    module.export_function("identify", queueing(outcomes::identify))?;
    module.export_function("status", reading(|held| Ok(json(&held.client.status()?))))?;
    module.export_function(
        "losses",
        reading(|held| Ok(json(&held.client.new_losses()))),
    )?;
    module.export_function(
        "catalog",
        reading(|held| Ok(json(&held.client.catalog().as_ref().map(|it| it.arms())))),
    )?;
    module.export_function(
        "warnings",
        reading(|held| {
            let mut warnings = held.warnings.lock().unwrap_or_else(PoisonError::into_inner);
            Ok(json(&std::mem::take(&mut *warnings)))
        }),
    )?;
    let close: Wait = |client, _| {
        client.close();
        Ok(())
    };
    let save: Wait = |client, grace| {
        client.save(grace.unwrap_or_default());
        Ok(())
    };
    module.export_function("flush", promising(Client::flush))?;
    module.export_function("sync", promising(|client, _| client.sync()))?;
    module.export_function("close", promising(close))?;
    module.export_function("closeNow", blocking(close))?;
    module.export_function("saveNow", blocking(save))
}
