//! From a file to a stream of UTF-8 lines.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytes;
use flate2::read::MultiGzDecoder;

use super::Frame;

pub(super) type Stream = Box<dyn Read + Send>;

/// What a file turned out to hold. Its first bytes decide, so names and pipes do not matter.
pub(super) enum Source {
    Text(Stream),
    Parquet(File),
    Frame(Arc<Frame>),
}

impl Source {
    pub(super) fn new(mut file: File) -> io::Result<Self> {
        let mut magic = Vec::new();
        file.by_ref().take(4).read_to_end(&mut magic)?;
        let gzip = match magic[..] {
            [b'P', b'A', b'R', b'1'] => return Ok(Self::Parquet(file)),
            [b'P', b'K', 3, 4] | [0xd0, 0xcf, 0x11, 0xe0] => {
                return Err(io::Error::other(
                    "this is a workbook or a zip archive; save it as CSV",
                ));
            }
            _ => magic.starts_with(&[0x1f, 0x8b]),
        };
        let mut bytes: Stream = Box::new(Cursor::new(magic).chain(file));
        if gzip {
            bytes = Box::new(Gzip(MultiGzDecoder::new(bytes)));
        }
        Ok(Self::text(bytes))
    }

    pub(super) fn text(bytes: Stream) -> Self {
        Self::Text(Box::new(LineFeeds {
            text: DecodeReaderBytes::new(bytes),
            last: b'\n',
        }))
    }
}

struct Gzip(MultiGzDecoder<Stream>);

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("the gzip data is cut short or damaged ({error})"),
            )
        })
    }
}

/// Ends every line, the last one too, with one line feed, so that counting them numbers the lines.
struct LineFeeds<R> {
    text: R,
    last: u8,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            let read = self.text.read(buffer)?;
            if read == 0 {
                let unfinished = !matches!(std::mem::replace(&mut self.last, b'\n'), b'\n' | b'\r');
                buffer[0] = b'\n';
                return Ok(usize::from(unfinished));
            }
            if self.last != b'\r' && !buffer[..read].contains(&b'\r') {
                self.last = buffer[read - 1];
                return Ok(read);
            }
            let mut kept = 0;
            for at in 0..read {
                let byte = buffer[at];
                if (std::mem::replace(&mut self.last, byte), byte) != (b'\r', b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
        Ok(0)
    }
}
