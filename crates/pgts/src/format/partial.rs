//! The bytes in which a partition's summary travels. They last for one job, so they have no version.

use std::sync::Arc;

use prost::Message;

use crate::error::Result;
use crate::learn::drift::Stratum;
use crate::learn::{Partial, Piece, Weights};
use crate::model::Ordered;
use pgts_decide::stored::{Stored, invalid, stored};

mod form {
    use crate::format::drift::form::Residuals;
    use crate::format::v3::{Arms, Tails};
    use pgts_decide::stored::form::{Keyed, RewardSums, Sides, Two};
    use pgts_decide::stored::messages;

    messages! {
        Partial {
            1 version: u64 [uint64],
            2 pieces: Vec<Piece> [message, repeated],
            3 total: RewardSums [message, required],
            4 period: Option<Two> [message, optional],
            5 loss: Two [message, required],
            80 strata: Vec<Stratum> [message, repeated],
        }
        Stratum {
            1 tide: f64 [double],
            2 trials: f64 [double],
            3 arms: Vec<Keyed<Residuals>> [message, repeated],
        }
        Piece {
            1 arms: Arms [message, required],
            2 tails: Tails [message, required],
            3 weights: Sides<Weights> [message, required],
            4 crossing: Two [message, required],
        }
        Weights {
            1 columns: Vec<f64> [double, repeated],
            2 features: Vec<f64> [double, repeated],
            3 values: NewValues [message, required],
        }
        NewValues {
            1 values: Vec<NewValue> [message, repeated],
        }
        NewValue {
            1 key: u64 [fixed64],
            2 feature: u32 [uint32],
            3 text: String [string],
            4 weight: f64 [double],
        }
    }
}

stored! {
    Partial as form::Partial { version, pieces, total, period, loss, strata }
    Stratum as form::Stratum { tide, trials, arms }
    Piece as form::Piece { arms, tails, weights, crossing }
    Weights as form::Weights { columns, features, values }
}

impl Stored<form::NewValues> for Ordered<(u32, Arc<str>, f64)> {
    fn store(&self) -> form::NewValues {
        let values = self.iter().map(|(&key, value)| form::NewValue {
            key,
            feature: value.0,
            text: value.1.store(),
            weight: value.2,
        });
        form::NewValues {
            values: values.collect(),
        }
    }

    fn restore(form: form::NewValues) -> Result<Self> {
        let restore = |new: form::NewValue| (new.key, (new.feature, new.text.into(), new.weight));
        Ok(form.values.into_iter().map(restore).collect())
    }
}

impl Partial {
    pub fn to_bytes(&self) -> Vec<u8> {
        self.store().encode_to_vec()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::restore(Message::decode(bytes).map_err(invalid)?)
    }
}
