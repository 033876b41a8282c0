//! Arguments, errors and promises.

use neon::prelude::*;
use pgts_client::Error;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub type Result<T> = std::result::Result<T, Error>;

pub fn text(cx: &mut FunctionContext, place: usize) -> NeonResult<String> {
    Ok(cx.argument::<JsString>(place)?.value(cx))
}

pub fn json(result: &impl Serialize) -> String {
    serde_json::to_string(result).expect("a result holds only text and numbers")
}

/// An error names the field, and not the column: the caller never saw this JSON.
pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    // Keeping track of the path is slow, so only a second, failing pass does it.
    serde_json::from_str(json).or_else(|_| {
        let traced =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json));
        traced.map_err(|cause| {
            let message = cause.to_string();
            let parts = message.rsplit_once(" at line ");
            Error::Invalid(parts.map_or(&*message, |(cause, _)| cause).into())
        })
    })
}

fn code(error: &Error) -> &'static str {
    match error {
        Error::Refused { .. } => "PGTS_REFUSED",
        Error::Unavailable(_) => "PGTS_UNAVAILABLE",
        Error::Unusable(_) => "PGTS_UNUSABLE",
        Error::TimedOut(_) => "PGTS_TIMED_OUT",
        Error::Closed => "PGTS_CLOSED",
        Error::Io { .. } => "PGTS_IO",
        _ => "PGTS_INVALID",
    }
}

/// Throws an error with a `code`, as Node's own have, and with the `status` of a refusal.
pub fn thrown<T>(cx: &mut Cx, result: Result<T>) -> NeonResult<T> {
    result.or_else(|cause| {
        let error = cx.error(cause.to_string())?;
        error.prop(cx, "code").set(code(&cause))?;
        if let Error::Refused { status, .. } = cause {
            error.prop(cx, "status").set(f64::from(status))?;
        }
        cx.throw(error)
    })
}

/// Works on a thread of its own. A flush may wait through a whole outage, so on one of Node's four
/// it would hold up the reading of files.
pub fn in_background<'a, T: Send + 'static>(
    cx: &mut Cx<'a>,
    work: impl FnOnce() -> Result<T> + Send + 'static,
    convert: for<'b> fn(&mut Cx<'b>, T) -> Handle<'b, JsValue>,
) -> JsResult<'a, JsPromise> {
    let (channel, (deferred, promise)) = (cx.channel(), cx.promise());
    let thread = std::thread::Builder::new().name("pgts-wait".into());
    // If no thread can start, `deferred` is dropped, which rejects the promise.
    let _ = thread.spawn(move || {
        let result = work();
        // This fails only if the JavaScript thread has ended.
        let _ = deferred.try_settle_with(&channel, move |mut cx| {
            let value = thrown(&mut cx, result)?;
            Ok(convert(&mut cx, value))
        });
    });
    Ok(promise)
}
