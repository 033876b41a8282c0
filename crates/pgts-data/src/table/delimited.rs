//! Rows of delimited text, each with the line that it starts on.

use std::io::{self, Cursor, Read};

use csv::StringRecord;

use super::cell::{Decimal, trimmed};
use super::dialect::{Dialect, parser};
use super::source::Stream;
use crate::Place;

const MAX_ROW_BYTES: usize = 16 << 20;
const SAMPLE_BYTES: u64 = 1 << 20;

pub(super) struct Delimited {
    parser: csv::Reader<Metered>,
    preamble: usize,
    pub decimal: Decimal,
    pub place: Place,
}

impl Delimited {
    pub(super) fn new(mut text: Stream) -> Result<Self, (Place, io::Error)> {
        let mut sample = Vec::new();
        if let Err(cause) = text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample) {
            let whole_lines = sample.iter().filter(|&&byte| byte == b'\n').count();
            return Err((Place::Line(whole_lines as u64 + 1), cause));
        }
        let dialect = Dialect::of(&sample);
        let text = Metered {
            text: Box::new(Cursor::new(sample).chain(text)),
            row_bytes: 0,
            ended: false,
        };
        Ok(Self {
            parser: parser(dialect.separator).from_reader(text),
            preamble: dialect.preamble,
            decimal: dialect.decimal,
            place: Place::File,
        })
    }

    /// Reads the next row of the table, header included. False at the end.
    pub(super) fn read(&mut self, record: &mut StringRecord) -> Result<bool, String> {
        while self.read_any(record)? {
            if record.iter().all(|cell| trimmed(cell).is_empty()) {
                continue;
            }
            match self.preamble.checked_sub(1) {
                Some(left) => self.preamble = left,
                None => return Ok(true),
            }
        }
        Ok(false)
    }

    fn read_any(&mut self, record: &mut StringRecord) -> Result<bool, String> {
        let before = self.parser.position().line();
        self.parser.get_mut().row_bytes = 0;
        let outcome = self.parser.read_record(record);
        // The parser passes over empty lines in silence, so count back from the row's end.
        let last = self.parser.position().line() - 1;
        let breaks = if last > before {
            record.as_slice().matches('\n').count()
        } else {
            0
        };
        let unclosed = self.parser.get_ref().ended;
        self.place = Place::Line(last - breaks as u64 + u64::from(unclosed));
        match outcome.map_err(csv::Error::into_kind) {
            Ok(true) if unclosed => Err("a quote opens here and never closes".into()),
            Ok(found) => Ok(found),
            Err(csv::ErrorKind::Io(error)) => {
                self.place = Place::Line(before);
                Err(error.to_string())
            }
            Err(_) => Err("the text is not UTF-8; save the file as UTF-8".into()),
        }
    }
}

/// Stops a row that grows past the limit, and notes when the text has run out.
struct Metered {
    text: Stream,
    row_bytes: usize,
    ended: bool,
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.row_bytes > MAX_ROW_BYTES {
            let limit = MAX_ROW_BYTES >> 20;
            return Err(io::Error::other(format!(
                "the row is longer than the limit of {limit} MiB; is a quote left open?"
            )));
        }
        let read = self.text.read(buffer)?;
        self.row_bytes += read;
        self.ended = read == 0;
        Ok(read)
    }
}
