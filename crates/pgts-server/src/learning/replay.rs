//! Learning the log again when entries that the model has learnt are amended.
//!
//! A row that has been folded cannot be corrected, and neither can what the filter of drift made of
//! it. So a second model starts from a checkpoint before the entry, and takes the place of the first
//! when it has caught up. The first goes on learning and serving meanwhile.

use std::time::{Duration, Instant};

use super::model::Model;
use crate::error::Result;
use crate::service::Service;
use crate::store::bandits::State;

/// A replay rests for as long as it took, times its seconds up to this. So cheap ones follow each
/// other at once, and dear ones take a tenth of the time.
const LONGEST_REST: f64 = 10.0;

#[derive(Default)]
pub struct Replay {
    model: Option<Model>,
    took: Duration,
    rests_until: Option<Instant>,
}

impl Replay {
    pub fn is_running(&self) -> bool {
        self.model.is_some()
    }

    /// Takes a turn if one is due. `learn` moves a model some way towards an entry. Returns the
    /// model that is to replace `live`, once there is one.
    pub fn advance(
        &mut self,
        service: &Service,
        state: &State,
        live: &mut Model,
        learn: impl FnOnce(&mut Model, i64) -> Result<()>,
    ) -> Result<Option<Model>> {
        let start = Instant::now();
        let mut model = match self.model.take() {
            Some(model) => model,
            None if self.rests_until > Some(start) || live.is_current(service, state)? => {
                return Ok(None);
            }
            None => Model::restore(service, state)?,
        };
        model.configure(&state.settings);
        learn(&mut model, live.number)?;
        if !model.has_reached(live.number) {
            (self.model, self.took) = (Some(model), self.took + start.elapsed());
            return Ok(None);
        }
        model.refresh()?;
        let took = std::mem::take(&mut self.took) + start.elapsed();
        let rest = took.mul_f64(took.as_secs_f64().clamp(1.0, LONGEST_REST));
        self.rests_until = Some(Instant::now() + rest);
        Ok(Some(model))
    }
}
