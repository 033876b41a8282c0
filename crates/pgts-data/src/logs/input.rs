//! Where a log comes from. It is read several times.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::NamedTempFile;

use super::event::{Parsed, Sink};
use crate::table::{Frame, Reader, Source};
use crate::{Error, Message, Place, Result};

pub(super) const MAX_EVENT_BYTES: usize = 16 << 20;

/// A file of a log, made from its path.
#[derive(Debug, Clone)]
pub struct Input {
    path: PathBuf,
    content: Content,
}

#[derive(Debug, Clone)]
enum Content {
    AtPath,
    Copy(Arc<NamedTempFile>),
    Frame(Arc<Frame>),
}

impl<P: AsRef<Path>> From<P> for Input {
    fn from(path: P) -> Self {
        Self {
            path: path.as_ref().into(),
            content: Content::AtPath,
        }
    }
}

impl From<Frame> for Input {
    fn from(frame: Frame) -> Self {
        Self {
            path: frame.name().into(),
            content: Content::Frame(frame.into()),
        }
    }
}

impl Input {
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Copies a pipe to a temporary file, as it can be read only once.
    pub(super) fn rereadable(mut self) -> Result<Self> {
        let is_pipe = self
            .path
            .metadata()
            .is_ok_and(|about| !about.is_file() && !about.is_dir());
        if is_pipe && matches!(self.content, Content::AtPath) {
            let copy = NamedTempFile::new().and_then(|mut copy| {
                io::copy(&mut File::open(&self.path)?, &mut copy)?;
                Ok(copy)
            });
            self.content =
                Content::Copy(copy.map_err(|cause| self.error(Place::File, cause))?.into());
        }
        Ok(self)
    }

    pub(super) fn error(&self, place: Place, cause: impl Into<Message>) -> Error {
        Error::input(&self.path, place, cause)
    }

    fn source(&self) -> io::Result<Source> {
        match &self.content {
            Content::AtPath => Source::new(File::open(&self.path)?),
            Content::Copy(copy) => Source::new(copy.reopen()?),
            Content::Frame(frame) => Ok(Source::Frame(frame.clone())),
        }
    }

    pub(super) fn table(&self) -> Result<Reader> {
        Reader::new(&self.path, self.source())
    }

    /// Visits each line, trimmed, or learns that it is not text. A file that cannot be read to its
    /// end is an error, whatever `visit` forgives.
    pub(super) fn lines(
        &self,
        mut visit: impl FnMut(Place, Result<&str, String>) -> Result<()>,
    ) -> Result<()> {
        let Source::Text(text) = self
            .source()
            .map_err(|cause| self.error(Place::File, cause))?
        else {
            return Err(self.error(Place::File, "this is a table, so its format is `table`"));
        };
        let (mut text, mut line) = (BufReader::with_capacity(1 << 17, text), Vec::new());
        for number in 1.. {
            let place = Place::Line(number);
            line.clear();
            let read = text
                .by_ref()
                .take(MAX_EVENT_BYTES as u64 + 1)
                .read_until(b'\n', &mut line);
            match read.map_err(|cause| self.error(place, cause))? {
                0 => break,
                1..=MAX_EVENT_BYTES => {}
                _ => {
                    let limit = MAX_EVENT_BYTES >> 20;
                    return Err(self.error(
                        place,
                        format!("the line is longer than the limit of {limit} MiB"),
                    ));
                }
            }
            let line = str::from_utf8(&line).map_err(|_| "the text is not UTF-8".into());
            visit(place, line.map(str::trim))?;
        }
        Ok(())
    }

    /// Reads a format that has one event a line. Empty lines and `#` comments are passed over.
    pub(super) fn events(
        &self,
        sink: Sink<'_>,
        mut parse: impl FnMut(&str) -> Parsed,
    ) -> Result<()> {
        self.lines(|place, line| match line {
            Ok(line) if line.is_empty() || line.starts_with('#') => Ok(()),
            _ => sink(
                place,
                line.map_err(Message::from)
                    .and_then(&mut parse)
                    .map_err(|cause| self.error(place, cause)),
            ),
        })
    }
}
