//! Spreads a table's rows over the threads, and hands on the results in the table's order.

use rayon::prelude::*;

use crate::logs::Progress;
use crate::table::Reader;
use crate::{Error, Result};

const CHUNK_ROWS: usize = 4096;
const CHUNKS_A_THREAD: usize = 4;

/// `work` gets some rows and the number of the first, counted from 0. While it runs, this thread
/// hands on the results of the chunks before, and reads those after.
pub(super) fn map<T: Send>(
    mut reader: Reader,
    progress: Progress<'_>,
    work: impl Fn(Reader, u64) -> Result<T> + Sync,
    mut visit: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let (count, mut rows) = (CHUNKS_A_THREAD * rayon::current_num_threads(), 0);
    let mut read = || {
        let mut chunks = Vec::with_capacity(count);
        while chunks.len() < count
            && let Some(chunk) = reader.split_off(CHUNK_ROWS)?
        {
            let first = rows;
            rows += chunk.rows_held() as u64;
            chunks.push((chunk, first));
        }
        progress(reader.share_read())
            .then_some(chunks)
            .ok_or(Error::Cancelled)
    };
    let (mut next, mut done) = (read()?, Vec::<Result<T>>::new());
    while !(next.is_empty() && done.is_empty()) {
        let earlier = std::mem::take(&mut done);
        next = rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                let chunks = next.into_par_iter();
                done = chunks.map(|(chunk, first)| work(chunk, first)).collect();
            });
            earlier.into_iter().try_for_each(|result| visit(result?))?;
            read()
        })?;
    }
    Ok(())
}
