//! A sample of the contexts that were learnt from, for describing the model to people.

use crate::schema::{Features, pair};

const SIZE: usize = 256;

#[derive(Clone, Debug, Default)]
pub(crate) struct Reservoir {
    /// Each is drawn in proportion to its trials, with decay, so one may come several times.
    pub contexts: Vec<Features>,
    pub offered: u64,
}

impl Reservoir {
    /// `share` is the context's part of all the weight so far.
    #[inline]
    pub fn offer(&mut self, context: &Features, share: f64) {
        self.offered += 1;
        self.contexts.resize_with(SIZE, || context.clone());
        let bits = pair(self.offered, 0);
        let count = (share * SIZE as f64 + (bits >> 32) as f64 / (1u64 << 32) as f64) as usize;
        // An odd stride visits each place once.
        let (start, stride) = (bits as u8 as usize, (bits >> 8) as u8 as usize | 1);
        (0..count.min(SIZE))
            .for_each(|step| self.contexts[(start + step * stride) % SIZE] = context.clone());
    }
}
