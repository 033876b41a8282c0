//! Numbers and users' text, made fit for people to read.

use std::borrow::Cow;
use std::path::Path;

pub use pgts_wire::text::{grouped, listed, printable, quoted, quoted_whole};

use crate::{Error, Result};

/// A file's name without its folders.
pub fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Keeps a spreadsheet from running a user's text as a formula.
pub fn inert(text: &str) -> Cow<'_, str> {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// A count with its noun, which must take an `s` in the plural.
pub fn counted(count: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count),
        if count == 1 { "" } else { "s" }
    )
}

/// A number to three significant digits, or to the unit if it has more.
pub fn significant(value: f64) -> String {
    with_digits(value, 3)
}

/// The same, to any number of significant digits from 1.
pub fn with_digits(value: f64, digits: usize) -> String {
    let rounded = format!("{value:.*e}", digits - 1);
    let power = rounded
        .rsplit('e')
        .next()
        .and_then(|power| power.parse::<i32>().ok());
    match power.map(|power| (power, digits as i32 - 1 - power)) {
        None => "n/a".into(),
        _ if value == 0.0 => "0".into(),
        Some((-4..7, decimals @ 1..)) => format!("{value:.*}", decimals as usize),
        Some((-4..7, _)) => {
            let sign = if value < 0.0 { "-" } else { "" };
            format!("{sign}{}", grouped(value.abs().round() as usize))
        }
        _ => rounded,
    }
}

/// A share in percent.
pub fn percent(share: f64) -> String {
    match share.is_finite() {
        true => format!("{}%", significant(100.0 * share)),
        false => "n/a".into(),
    }
}

/// A time in the unit that suits it.
pub fn duration(seconds: f64) -> String {
    let (scale, unit) = match seconds {
        ..0.9995e-6 => (1e9, "ns"),
        ..0.9995e-3 => (1e6, "µs"),
        ..0.9995 => (1e3, "ms"),
        _ => (1.0, "s"),
    };
    format!("{} {unit}", significant(seconds * scale))
}

/// The choice that a user's word names, in any letter case.
pub(crate) fn named<T: Copy>(what: &str, text: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices
        .iter()
        .find(|choice| text.eq_ignore_ascii_case(choice.0));
    found.map(|choice| choice.1).ok_or_else(|| {
        let known = listed(choices.iter().map(|choice| choice.0));
        Error::Setting(format!(
            "unknown {what} {}; use one of {known}",
            quoted(text)
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        let shown = [0.0, 0.012345, -1.0, 9.9999, 123.4, -12345.6, 1e-8, f64::NAN].map(significant);
        assert_eq!(
            shown,
            [
                "0", "0.0123", "-1.00", "10.0", "123", "-12,346", "1.00e-8", "n/a"
            ]
        );
        assert_eq!(
            [2.5e-7, 1e-3, 61.0].map(duration),
            ["250 ns", "1.00 ms", "61.0 s"]
        );
    }

    #[test]
    fn text_cannot_act() {
        assert_eq!(printable("é\u{1b}[31m\n"), "é\\u{1b}[31m\\n");
        assert_eq!(inert("=1+1"), "'=1+1");
    }
}
