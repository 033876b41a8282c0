//! The TOML file of bandits, read so that an error can name its line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use pgts_data::text::printable;
use serde_json::{Map, Number, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::catalog::Catalog;

pub struct File {
    pub path: PathBuf,
    text: String,
    /// In the file's order.
    pub bandits: Vec<Declared>,
}

pub struct Declared {
    pub name: String,
    pub settings: Value,
    pub catalog: Option<Catalog>,
    place: Place,
}

/// Where a key is in the file, and the keys under it.
struct Place {
    offset: usize,
    inner: Vec<(String, Place)>,
}

impl Place {
    fn of(offset: usize, value: &DeValue) -> Self {
        let inner = value.as_table().into_iter().flatten().map(|(key, value)| {
            let place = Self::of(key.span().start, value.get_ref());
            (key.get_ref().to_string(), place)
        });
        Self {
            offset,
            inner: inner.collect(),
        }
    }

    /// The offset of the key that a message is about: the first that it names, and so on inwards.
    fn blamed(&self, message: &str) -> usize {
        let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let mention = |key: &str| {
            let mut starts = message.match_indices(key).map(|(start, _)| start);
            starts.find(|&start| {
                !message[..start].ends_with(is_in_word)
                    && !message[start + key.len()..].starts_with(is_in_word)
            })
        };
        let named = (self.inner.iter()).filter_map(|(key, place)| Some((mention(key)?, place)));
        (named.min_by_key(|(start, _)| *start)).map_or(self.offset, |(_, it)| it.blamed(message))
    }
}

/// A file's text as editors save it, which on Windows may be in UTF-16 or start with a mark.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    anyhow::ensure!(!is_damaged, "{} is not in UTF-8", path.display());
    Ok(text.into())
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        let mut file = Self {
            path: path.into(),
            text: read_text(path)?,
            bandits: Vec::new(),
        };
        let tables = DeTable::parse(&file.text)
            .map_err(|cause| file.error(cause.span().unwrap_or_default().start, cause.message()))?;
        let declared = (tables.get_ref().iter())
            .map(|(name, table)| file.declared(name.get_ref(), name.span().start, table));
        let mut bandits = declared.collect::<Result<Vec<_>>>()?;
        drop(tables);
        bandits.sort_by_key(|bandit| bandit.place.offset);
        file.bandits = bandits;
        Ok(file)
    }

    /// The server's refusal of a bandit's settings, at the line that it is about.
    pub fn blame(&self, bandit: &Declared, message: &str) -> anyhow::Error {
        let offset = bandit.place.blamed(message);
        self.error(offset, format!("[{}] {message}", bandit.name))
    }

    fn error(&self, offset: usize, message: impl ToString) -> anyhow::Error {
        let line = 1 + self
            .text
            .bytes()
            .take(offset)
            .filter(|&byte| byte == b'\n')
            .count();
        let (path, message) = (self.path.display(), printable(&message.to_string()));
        anyhow!("{path}, line {line}: {message}")
    }

    fn declared(&self, name: &str, offset: usize, table: &Spanned<DeValue>) -> Result<Declared> {
        let Value::Object(mut settings) = self.json(table)? else {
            let message = format!("`{name}` must come under a bandit's table, such as [shop]");
            return Err(self.error(offset, message));
        };
        pgts_wire::limits::check_name(name).map_err(|cause| self.error(offset, cause))?;
        let mut place = Place::of(offset, table.get_ref());
        let catalog = settings.remove("arms").map(|arms| {
            let folder = self.path.parent().unwrap_or(Path::new(""));
            let blamed = |cause| self.error(place.blamed("arms"), format!("[{name}] {cause:#}"));
            Catalog::declared(arms, folder).map_err(blamed)
        });
        let catalog = catalog.transpose()?;
        place.inner.retain(|(key, _)| key != "arms");
        Ok(Declared {
            name: name.into(),
            settings: settings.into(),
            catalog,
            place,
        })
    }

    fn json(&self, value: &Spanned<DeValue>) -> Result<Value> {
        let number = |number: Option<Number>| {
            let unfit = || {
                self.error(
                    value.span().start,
                    "this number is too large, or not finite",
                )
            };
            number.map(Value::Number).ok_or_else(unfit)
        };
        match value.get_ref() {
            DeValue::String(text) => Ok(text.as_ref().into()),
            DeValue::Boolean(truth) => Ok((*truth).into()),
            DeValue::Datetime(time) => Ok(time.to_string().into()),
            DeValue::Integer(whole) => number(
                i64::from_str_radix(whole.as_str(), whole.radix())
                    .ok()
                    .map(Number::from),
            ),
            DeValue::Float(real) => number(real.as_str().parse().ok().and_then(Number::from_f64)),
            DeValue::Array(items) => items.iter().map(|item| self.json(item)).collect(),
            DeValue::Table(table) => {
                let fields = (table.iter())
                    .map(|(key, value)| Ok((key.get_ref().to_string(), self.json(value)?)));
                fields.collect::<Result<Map<_, _>>>().map(Value::Object)
            }
        }
    }
}
