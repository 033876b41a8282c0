//! Visiting a log in order of time, whatever the order of its lines.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::{Event, Log, Origin, Progress};
use crate::Result;

/// One reading sorts this many events in memory, which take about 200 MB.
const SORTED_AT_ONCE: usize = 500_000;

/// A longer log is sorted in this many parts, so that the time stays linear in its length.
const MOST_PARTS: usize = 8;

impl Log {
    /// As [`each`](Self::each), but earliest first. Where lines must be sorted, those with one time
    /// are shuffled, since the file may be grouped by arm or by reward.
    pub(crate) fn each_by_time(
        &self,
        progress: Progress<'_>,
        visit: impl FnMut(Event, Origin) -> Result<()>,
    ) -> Result<()> {
        if !self.options().any_order || self.survey.period.is_none() {
            return self.each(progress, visit);
        }
        let size = SORTED_AT_ONCE.max(self.survey.rows.div_ceil(MOST_PARTS));
        self.each_in_parts(size, progress, visit)
    }

    /// Reads the log once for its times, and again for each `size` events.
    fn each_in_parts(
        &self,
        size: usize,
        progress: Progress<'_>,
        mut visit: impl FnMut(Event, Origin) -> Result<()>,
    ) -> Result<()> {
        let mut times = Vec::with_capacity(self.survey.rows);
        self.each(&|_| progress(0.0), |event, _| {
            times.push(event.time.unwrap_or(f64::INFINITY));
            Ok(())
        })?;
        if times.is_sorted() {
            return self.each(progress, visit);
        }
        let (hasher, mut lines) = (FixedState::default(), Vec::from_iter(0..times.len()));
        lines.sort_unstable_by(|&a, &b| {
            let shuffled = || hasher.hash_one(a).cmp(&hasher.hash_one(b));
            times[a].total_cmp(&times[b]).then_with(shuffled)
        });
        drop(times);
        for (nth, part) in lines.chunks(size).enumerate() {
            let done = |rank: usize| (nth * size + rank) as f64 / lines.len() as f64;
            let mut wanted: Vec<(usize, usize)> = part.iter().copied().zip(0..).collect();
            wanted.sort_unstable();
            let mut wanted = wanted.into_iter().peekable();
            let (mut sorted, mut line) = (vec![None; part.len()], 0);
            self.each(&|_| progress(done(0)), |event, origin| {
                if let Some((_, rank)) = wanted.next_if(|next| next.0 == line) {
                    sorted[rank] = Some((event, origin));
                }
                line += 1;
                Ok(())
            })?;
            for (rank, (event, origin)) in sorted.into_iter().flatten().enumerate() {
                if rank % 4096 == 0 && !progress(done(rank)) {
                    return Err(crate::Error::Cancelled);
                }
                visit(event, origin)?;
            }
        }
        Ok(())
    }
}

#[test]
fn every_event_comes_once_and_in_order_however_many_parts_there_are() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut text) = (folder.path().join("log.csv"), "arm,reward,t\n".to_string());
    text.extend((0..100).map(|line| format!("a{line},0,{}\n", line * 37 % 50)));
    std::fs::write(&path, text).unwrap();
    let mut options = super::Options::default();
    (options.time, options.any_order) = (Some("t".into()), true);
    let log = Log::open([&path], &options).unwrap();
    let visited = |size| {
        let mut events = Vec::new();
        let note = |event: Event, _| {
            events.push((event.time.unwrap(), event.arm().id().to_string()));
            Ok(())
        };
        log.each_in_parts(size, &|_| true, note).unwrap();
        events
    };
    let times = visited(100).into_iter().map(|event| event.0);
    assert!(times.eq((0..100).map(|rank| f64::from(rank / 2))));
    assert_eq!(visited(7), visited(100));
}
