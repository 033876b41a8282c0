//! A layout's page as an arm, whose id spells its options: `layout:headline=h2&image=i1`.
//!
//! So a page goes through logs, servers and clients as any arm does. Its options are features of
//! it, and all pages share one history, so nothing is kept for a page by itself.

use super::{Features, key};

/// The id of the history that all pages share, and the start of each page's id.
pub const ALL: &str = "layout:";

/// The key of every page.
pub const KEY: u64 = key(ALL);

/// The characters that an id gives a meaning to, as a URL writes them. `%` must be first.
const ESCAPES: [(&str, &str); 3] = [("%", "%25"), ("&", "%26"), ("=", "%3D")];

/// One option's part of an id.
pub(super) fn spelled(factor: &str, option: &str) -> String {
    let escaped = |text: &str| {
        let escape = |text: String, (plain, code): &(&str, &str)| text.replace(plain, code);
        ESCAPES.iter().fold(text.into(), escape)
    };
    format!("{}={}", escaped(factor), escaped(option))
}

/// The id of the page that has these parts, which are in order of factor.
pub(super) fn joined<'a>(parts: impl Iterator<Item = &'a str>) -> String {
    let mut id = String::with_capacity(256) + ALL;
    for part in parts {
        id.extend((id.len() > ALL.len()).then_some('&'));
        id.push_str(part);
    }
    id
}

/// The id of the page that has these factors and options.
pub fn id<'a>(options: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut options = Vec::from_iter(options);
    options.sort_unstable();
    let parts = options
        .iter()
        .map(|(factor, option)| spelled(factor, option));
    joined(Vec::from_iter(parts).iter().map(String::as_str))
}

/// Each factor and its option, if the id is a page's.
pub fn options(id: &str) -> Option<Vec<(String, String)>> {
    let plain = |text: &str| {
        let unescape = |text: String, (plain, code): &(&str, &str)| text.replace(code, plain);
        ESCAPES.iter().rfold(text.into(), unescape)
    };
    let parts = id.strip_prefix(ALL)?.split('&');
    parts
        .map(|part| {
            part.split_once('=')
                .map(|(factor, option)| (plain(factor), plain(option)))
        })
        .collect()
}

/// A key for each of its options, in order of factor, if the id is a page's.
pub fn option_keys(id: &str) -> impl Iterator<Item = u64> {
    let parts = id.strip_prefix(ALL).into_iter();
    parts.flat_map(|parts| parts.split('&')).map(key)
}

/// The features with a page's options among them, if the id is a page's.
#[cold]
pub(super) fn with_options(id: &str, features: &Features) -> Option<Features> {
    let options = Features::from_iter(options(id)?).tolerant();
    Some(Features::joined([features, &options].into_iter()))
}
