//! What a client has lost, in words for the bindings' warnings.

use pgts_wire::text::grouped;

use crate::Client;

impl Client {
    /// A sentence for each kind of event that has been lost since the last call of this.
    pub fn new_losses(&self) -> Vec<String> {
        let Ok(session) = self.session() else {
            return Vec::new();
        };
        let status = session.status();
        let [refusal, failure] = [status.refusal, status.failure].map(Option::unwrap_or_default);
        let mut state = session.outbox.state.lock();
        let unsent = u64::from(state.is_closed) * (status.queued - status.spooled);
        let kinds = [
            (
                status.refused,
                "events were refused, the last because ",
                &*refusal,
            ),
            (
                status.dropped,
                "decisions were not logged, because the queue was full",
                "",
            ),
            (
                status.overflowed,
                "rewards were lost to a full queue, so rates will come out too low",
                "",
            ),
            (unsent, "events were not sent: ", &*failure),
        ];
        let mut sentences = Vec::new();
        for ((count, what, cause), reported) in kinds.into_iter().zip(&mut state.reported) {
            if count > *reported {
                let new = count - std::mem::replace(reported, count);
                sentences.push(format!("{} {what}{cause}", grouped(new as usize)));
            }
        }
        sentences
    }
}
