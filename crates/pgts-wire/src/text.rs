//! Users' text in messages, and the words that name a group.

use pgts_decide::Group;

/// Escapes the characters that a terminal would obey instead of showing.
pub fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || reorders(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// A user's text as a message quotes it. Long names often differ only at their ends, so it is the
/// middle that is cut.
pub fn quoted(text: &str) -> String {
    let (head, tail) = (
        text.char_indices().nth(35),
        text.char_indices().nth_back(24),
    );
    match head.zip(tail) {
        Some(((head, _), (tail, _))) if head < tail => {
            format!(
                "`{}…{}`",
                printable(&text[..head]),
                printable(&text[tail..])
            )
        }
        _ => quoted_whole(text),
    }
}

/// A name in full, for a report or a verdict, where two that differ must never read the same.
pub fn quoted_whole(text: &str) -> String {
    format!("`{}`", printable(text))
}

/// The first few of some names, quoted.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names
        .by_ref()
        .take(12)
        .map(|name| quoted(name.as_ref()))
        .collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), grouped(more)),
    }
}

/// A count with commas between its thousands.
pub fn grouped(count: usize) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// The group that a word names, in any letter case.
pub fn group(text: &str) -> Option<Group> {
    [Group::Bandit, Group::Baseline]
        .into_iter()
        .find(|group| text.eq_ignore_ascii_case(group.as_str()))
}
