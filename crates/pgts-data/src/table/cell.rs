//! What the text of one cell means.

use unicode_normalization::UnicodeNormalization;

/// The mark between a number's whole part and its fraction.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    /// The finite number that `text` spells.
    pub(super) fn parse(self, text: &str) -> Option<f64> {
        if let [digit @ b'0'..=b'9'] = text.as_bytes() {
            return Some(f64::from(digit - b'0'));
        }
        if let Some(size) = text.strip_prefix('\u{2212}') {
            return size
                .starts_with(|c: char| c.is_ascii_digit())
                .then(|| self.parse(size))?
                .map(|size| -size);
        }
        let number: f64 = match self {
            Self::Point => text.parse().ok()?,
            // Here a point may part the thousands, and to guess could be wrong by 1,000 times.
            Self::Comma if text.contains('.') => return None,
            Self::Comma => text.replace(',', ".").parse().ok()?,
        };
        number.is_finite().then_some(number)
    }

    /// Why `text` is not a number, to follow the name of its column.
    pub(super) fn objection(self, text: &str) -> String {
        let shown = crate::text::quoted(text);
        let advice = match self {
            _ if text.is_empty() => return "is empty where a number is needed".into(),
            _ if !resembles_number(text) => "",
            Self::Point => " (write it like -1234.5, with no unit or thousands separator)",
            Self::Comma => {
                " (this file has decimal commas: write it like -1234,5, with no unit or thousands separator)"
            }
        };
        format!("holds {shown}, which is not a finite number{advice}")
    }
}

/// Whether `text` can only be a number with a decimal comma: `1,5` but not `1,500`.
pub(super) fn has_decimal_comma(text: &str) -> bool {
    let Some((whole, fraction)) = text.trim_start_matches(['-', '+']).split_once(',') else {
        return false;
    };
    let may_be_thousands = fraction.len() == 3 && whole.len() <= 3 && !whole.starts_with('0');
    !may_be_thousands && Decimal::Comma.parse(text).is_some()
}

/// Whether `text` is a number in a spelling that is not read: `1,234`, `$5`, `(3)`, `12 kg`.
pub(super) fn resembles_number(text: &str) -> bool {
    let amount = match text.rsplit_once(char::is_whitespace) {
        Some((amount, unit)) if !unit.contains(char::is_numeric) => amount,
        _ => text,
    };
    let digits =
        amount.trim_matches(|c: char| "()+-\u{2212}%$€£¥".contains(c) || c.is_whitespace());
    digits.contains(char::is_numeric)
        && digits
            .chars()
            .all(|c| c.is_numeric() || c.is_whitespace() || ".,'".contains(c))
}

/// The digits of a whole number, if `text` is one such as `7`, `7.0` or `7,00`. A spreadsheet, or a
/// frame with gaps, writes ids and codes with such zeros.
pub(crate) fn whole_number(text: &str) -> Option<&str> {
    let (digits, zeros) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let size = digits.strip_prefix('-').unwrap_or(digits);
    // `7,000` and `7.000` may be seven thousand.
    let is_fraction = !matches!(zeros.len(), 0 | 3) && zeros.bytes().all(|byte| byte == b'0');
    (is_fraction && !size.is_empty() && size.bytes().all(|byte| byte.is_ascii_digit()))
        .then_some(digits)
}

/// Whether `text` is how some program writes an absent value.
pub(super) fn is_absent(text: &str) -> bool {
    ["", "na", "n/a", "#n/a", "nan", "null"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word))
}

/// The items of a list in square brackets, as JSON, Python, NumPy, DuckDB and Spark print one.
pub(crate) fn items(text: &str) -> Option<Vec<String>> {
    let inner = text.strip_prefix('[')?.strip_suffix(']')?.trim();
    if let Ok(items) = serde_json::from_str(text) {
        return Some(items);
    }
    let (mut items, mut rest) = (Vec::new(), inner);
    // NumPy parts its items with spaces alone.
    let first = inner.split_whitespace().next().unwrap_or_default();
    let is_spaced = !inner.contains(',') && first.parse::<f64>().is_ok();
    let is_gap = |c: char| c == ',' || (is_spaced && c.is_whitespace());
    while !rest.is_empty() {
        // Python prints NumPy's scalars as `np.float32(0.5)` and `np.str_('a')`.
        let scalar = rest.strip_prefix("np.").and_then(|call| {
            let (kind, inner) = call.split_once('(')?;
            let is_name = kind.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            is_name.then_some(inner)
        });
        let start = scalar.unwrap_or(rest);
        let (item, after) = if start.starts_with(['"', '\'']) {
            let (item, after) = unquoted(start)?;
            (
                item,
                scalar.map_or(Some(after), |_| after.strip_prefix(')'))?,
            )
        } else {
            let (item, after) = match scalar {
                Some(inner) => inner.split_once(')')?,
                None => rest.split_once(is_gap).unwrap_or((rest, "")),
            };
            (!item.contains(['[', ']'])).then(|| (item.trim().into(), after))?
        };
        items.push(item);
        rest = after.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
    }
    Some(items)
}

/// The text between a leading quote and its partner, without escapes, and what follows.
fn unquoted(text: &str) -> Option<(String, &str)> {
    let (mut chars, mut item) = (text.chars(), String::new());
    let mark = chars.next()?;
    loop {
        match chars.next()? {
            '\\' => match chars.next()? {
                escaped @ ('\\' | '"' | '\'') => item.push(escaped),
                other => item.extend(['\\', other]),
            },
            end if end == mark => return Some((item, chars.as_str())),
            plain => item.push(plain),
        }
    }
}

/// 1 for a word that means yes, and 0 for one that means no.
pub(super) fn truth(text: &str) -> Option<f64> {
    [("true", 1.0), ("false", 0.0), ("yes", 1.0), ("no", 0.0)]
        .iter()
        .find_map(|(word, value)| text.eq_ignore_ascii_case(word).then_some(*value))
}

/// A cell without the spaces around it, nor the quotes that a leading space hid from the parser.
pub(super) fn trimmed(raw: &str) -> &str {
    let text = raw.trim();
    match text
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        Some(inner) if raw.starts_with(' ') => inner,
        _ => text,
    }
}

/// What two spellings of one level have in common, whatever their case, spacing, Unicode form and
/// final full stop.
pub(super) fn essence(level: &str) -> String {
    let plain: String = level.nfkc().flat_map(char::to_lowercase).collect();
    let words = plain
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty());
    let text = words.collect::<Vec<_>>().join(" ");
    match text.strip_suffix('.') {
        Some(stem) if stem.ends_with(char::is_alphanumeric) => stem.into(),
        _ => text,
    }
}

/// What two spellings of one name have in common.
pub(crate) fn folded(name: &str) -> String {
    name.nfkc()
        .filter(|c| !c.is_whitespace() && !"_-".contains(*c))
        .flat_map(char::to_lowercase)
        .collect()
}
