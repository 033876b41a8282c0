//! Remembers what a text was parsed to. A log repeats its arms on nearly every line.

use foldhash::HashMap;

/// A cache is emptied at this much text, so that memory does not grow with the log.
const MAX_BYTES: usize = 4 << 20;

pub(crate) struct Cache<T> {
    parsed: HashMap<Box<str>, T>,
    bytes: usize,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self {
            parsed: HashMap::default(),
            bytes: 0,
        }
    }
}

impl<T: Clone> Cache<T> {
    pub(crate) fn get<E>(
        &mut self,
        text: &str,
        parse: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        if let Some(known) = self.parsed.get(text) {
            return Ok(known.clone());
        }
        let parsed = parse()?;
        if self.bytes > MAX_BYTES {
            *self = Self::default();
        }
        self.bytes += text.len() + size_of::<(Box<str>, T)>();
        self.parsed.insert(text.into(), parsed.clone());
        Ok(parsed)
    }
}
