//! Between a live pool and its messages.

use std::sync::Arc;

use super::validation::{check_pool, check_roles, check_vocabulary};
use crate::decide::{
    ArmDraws, ArmShifts, Draws, Pool, Posterior, Present, RewardSums, Role, Shared, Shift,
};
use crate::error::{Result, ensure};
use crate::model::terms::term_of_number;
use crate::model::{
    Column, Evidence, Feature, Kind, Learnt, Ordered, Salt, Scales, Sides, TermId, Terms,
    Vocabulary,
};
use crate::schema::key;
use crate::settings::{Model, PriorScales, REWARD};
use crate::stored::form::{self, class};
use crate::stored::{Stored, invalid, stored, stored_as};

stored_as! {
    Ordered<()> as Vec<u64>:
        |set| set.keys().copied().collect(),
        |keys| Ok(keys.into_iter().map(|key| (key, ())).collect());
    (u32, Shift) as form::Keyed<form::Shift>:
        |(column, shift)| form::Keyed { key: u64::from(*column), value: shift.store() },
        |taste| Ok((taste.key.try_into().map_err(invalid)?, Shift::restore(taste.value)?));
}

stored! {
    Present as form::Present { tide, arms }
    ArmShifts as form::ArmShifts { level, tastes }
    Shift as form::Shift { mean, variance }
    RewardSums as form::RewardSums { successes, trials, total, total_of_squares }
    ArmDraws as form::ArmDraws { id, draws, sums }
    Feature as form::Feature { name, key, kind, weight, count, framed_at, is_frozen, values }
    Column as form::Column { term, key, label, weight, average, is_live, is_rare, has_products }
    Scales as form::Scales { model, fixed, arms_have_features, constant, matching, groups, families }
    Evidence as form::Evidence { squares, determined, information }
    PriorScales as form::PriorScales {
        shared_constant, feature_slope, shared_slope, arm_constant, arm_residual, arm_slope, slot
    }
}

stored_as! {
    TermId as u32: |term| term.number(),
        |number| term_of_number(number).ok_or_else(|| invalid("a column is of no known family"));

    Model as bool: |&model| model == Model::Auto, |is_auto| Ok(if is_auto { Model::Auto } else { Model::Linear });
    Option<Feature> as form::FeaturePlace:
        |feature| form::FeaturePlace { feature: feature.store() },
        |place| Stored::restore(place.feature);
    Ordered<f64> as Vec<form::FamilyScale>:
        |scales| scales.iter().map(|(&key, &log_sd)| form::FamilyScale { key, log_sd }).collect(),
        |scales| Ok(scales.iter().map(|scale| (scale.key, scale.log_sd)).collect());
}

impl Stored<form::Kind> for Kind {
    fn store(&self) -> form::Kind {
        let (class, length) = match *self {
            Self::Number => (class::NUMBER, 0),
            Self::Category => (class::CATEGORY, 0),
            Self::Match => (class::MATCH, 0),
            Self::Vector(length) => (class::VECTOR, length as u64),
        };
        form::Kind { class, length }
    }

    fn restore(form: form::Kind) -> Result<Self> {
        match form.class {
            class::NUMBER => Ok(Self::Number),
            class::CATEGORY => Ok(Self::Category),
            class::MATCH => Ok(Self::Match),
            class::VECTOR => Stored::restore(form.length).map(Self::Vector),
            _ => Err(invalid("a feature is of no known kind")),
        }
    }
}

impl<F: prost::Message + Default, T: Stored<F>> Stored<Vec<form::Keyed<F>>> for Ordered<T> {
    fn store(&self) -> Vec<form::Keyed<F>> {
        let store = |(&key, value): (_, &T)| form::Keyed {
            key,
            value: value.store(),
        };
        self.iter().map(store).collect()
    }

    fn restore(form: Vec<form::Keyed<F>>) -> Result<Self> {
        let restore = |item: form::Keyed<F>| Ok((item.key, T::restore(item.value)?));
        form.into_iter().map(restore).collect()
    }
}

impl<F: prost::Message + Default, T: Stored<F>> Stored<form::Sides<F>> for Sides<T> {
    fn store(&self) -> form::Sides<F> {
        let Sides { context, arms } = self.map(T::store);
        form::Sides { context, arms }
    }

    fn restore(form: form::Sides<F>) -> Result<Self> {
        Ok(Self {
            context: T::restore(form.context)?,
            arms: T::restore(form.arms)?,
        })
    }
}

/// Stores each side's vocabulary together with its terms.
pub fn store_sides(
    vocabularies: &Sides<Vocabulary>,
    terms: &Sides<Terms>,
) -> form::Sides<form::Vocabulary> {
    let store = |vocabulary: &Vocabulary, terms: &Terms| form::Vocabulary {
        features: vocabulary.features.store(),
        columns: vocabulary.columns.store(),
        terms: terms.store(),
        salt: vocabulary.salt.map(|salt| salt.0),
    };
    form::Sides {
        context: store(&vocabularies.context, &terms.context),
        arms: store(&vocabularies.arms, &terms.arms),
    }
}

/// Reads and validates what [`store_sides`] made.
pub fn restore_sides(
    form: form::Sides<form::Vocabulary>,
) -> Result<(Sides<Vocabulary>, Sides<Terms>)> {
    let restore = |form: form::Vocabulary| -> Result<_> {
        let (features, columns) = (Vec::restore(form.features)?, Vec::restore(form.columns)?);
        check_vocabulary(&features, &columns)?;
        let mut vocabulary = Vocabulary::new(features, columns);
        vocabulary.salt = form.salt.map(Salt);
        Ok((Terms::restore(&form.terms, &vocabulary)?, vocabulary))
    };
    let (context, arms) = (restore(form.context)?, restore(form.arms)?);
    Ok((
        Sides {
            context: context.1,
            arms: arms.1,
        },
        Sides {
            context: context.0,
            arms: arms.0,
        },
    ))
}

impl Stored<Vec<form::GroupScale>> for Ordered<Learnt> {
    fn store(&self) -> Vec<form::GroupScale> {
        let store = |(&key, learnt): (_, &Learnt)| form::GroupScale {
            key,
            log_sd: learnt.log_sd,
            past: learnt.past.store(),
        };
        self.iter().map(store).collect()
    }

    fn restore(form: Vec<form::GroupScale>) -> Result<Self> {
        let restore = |form::GroupScale { key, log_sd, past }| {
            Evidence::restore(past).map(|past| (key, Learnt { log_sd, past }))
        };
        form.into_iter().map(restore).collect()
    }
}

impl Stored<form::Draws> for Draws {
    fn store(&self) -> form::Draws {
        form::Draws {
            columns: self.columns.clone(),
            centres: self.centres.clone(),
            deviations: self.deviations.store(),
        }
    }

    fn restore(form: form::Draws) -> Result<Self> {
        ensure!(
            form.centres.len() == form.columns.len(),
            Invalid,
            "its pool is not valid"
        );
        let deviations = Stored::restore(form.deviations)?;
        Ok(Self::with_levels(form.columns, form.centres, deviations))
    }
}

impl Stored<form::Shared> for Shared {
    fn store(&self) -> form::Shared {
        let store = |(&arm_column, draws): (_, &Draws)| form::SharedDraws {
            arm_column,
            draws: draws.store(),
        };
        form::Shared {
            vocabularies: store_sides(&self.vocabularies, &self.terms),
            scales: self.scales.store(),
            draws: self.draws.iter().map(store).collect(),
            weight: self.weight,
            log_unit: self.log_unit,
        }
    }

    fn restore(form: form::Shared) -> Result<Self> {
        let restore = |each: form::SharedDraws| Ok((each.arm_column, Draws::restore(each.draws)?));
        let (vocabularies, terms) = restore_sides(form.vocabularies)?;
        Ok(Self::new(
            vocabularies,
            terms,
            Stored::restore(form.scales)?,
            form.draws.into_iter().map(restore).collect::<Result<_>>()?,
            form.weight,
            form.log_unit,
        ))
    }
}

impl Stored<form::NewKinds> for Ordered<(Arc<str>, Kind)> {
    fn store(&self) -> form::NewKinds {
        let store = |(name, kind): &(Arc<str>, Kind)| form::NewKind {
            name: name.store(),
            kind: kind.store(),
        };
        let features = self.values().map(store).collect();
        form::NewKinds { features }
    }

    fn restore(form: form::NewKinds) -> Result<Self> {
        let restore =
            |form::NewKind { name, kind }| Ok((key(&name), (name.into(), Kind::restore(kind)?)));
        form.features.into_iter().map(restore).collect()
    }
}

pub(super) fn missing() -> crate::Error {
    invalid("a part of its pool is missing")
}

/// The draws of a posterior, as they are listed.
pub(super) fn posterior(shared: Arc<Shared>, arms: Vec<Arc<ArmDraws>>) -> Posterior {
    let arms = arms.into_iter().map(|arm| (key(&arm.id), arm)).collect();
    Posterior {
        shared,
        arms: Arc::new(arms),
    }
}

impl Pool {
    pub(super) fn manifest(&self) -> form::Manifest {
        form::Manifest {
            settings: serde_json::json!(self.settings).to_string(),
            version: self.version,
            seed: self.seed,
            prior_seed: self.prior_seed,
            new_kinds: self.new_kinds.store(),
            present: self.present.store(),
            size_present: self.size_present.store(),
            arms: self.chance.arms.len() as u64,
            fingerprint: 0,
            metric: Some(self.role.metric.store())
                .filter(|name| name != REWARD)
                .unwrap_or_default(),
            is_loss: self.role.is_loss,
            others: self.others.len() as u32,
            prices: self.prices.clone(),
            budget: self.budget,
        }
    }

    /// The one way to a pool that was read. What it shares with `earlier` is not checked again.
    pub(super) fn checked(
        manifest: form::Manifest,
        (chance, size): (Posterior, Option<Posterior>),
        others: Vec<Arc<Self>>,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        (chance.arms.len() as u64 == manifest.arms && others.len() as u32 == manifest.others)
            .then_some(())
            .ok_or_else(missing)?;
        let pool = Self {
            settings: serde_json::from_str(&manifest.settings).map_err(invalid)?,
            version: manifest.version,
            seed: manifest.seed,
            prior_seed: manifest.prior_seed,
            new_kinds: Stored::restore(manifest.new_kinds)?,
            present: Stored::restore(manifest.present)?,
            size_present: Stored::restore(manifest.size_present)?,
            chance,
            size,
            role: Role {
                metric: if manifest.metric.is_empty() {
                    REWARD
                } else {
                    &manifest.metric
                }
                .into(),
                is_loss: manifest.is_loss,
            },
            others,
            prices: manifest.prices,
            budget: manifest.budget,
        };
        check_pool(&pool, earlier).map(|()| pool)
    }

    /// All of it, one arm at a time, so that saving never holds a second copy of the draws.
    pub fn pieces(&self) -> impl Iterator<Item = form::Pool> {
        let whole = |pool: &Arc<Self>| {
            let store = |posterior: &Posterior| form::Posterior {
                shared: Some(posterior.shared.store()),
                arms: posterior.arms.values().map(Stored::store).collect(),
            };
            let other = form::Pool {
                manifest: Some(pool.manifest()),
                chance: Some(store(&pool.chance)),
                size: pool.size.as_ref().map(store),
                others: Vec::new(),
            };
            form::Pool {
                others: vec![other],
                ..Default::default()
            }
        };
        fn pieces(posterior: &Posterior) -> impl Iterator<Item = Option<form::Posterior>> {
            let arms = posterior.arms.values().map(|arm| (None, vec![arm.store()]));
            let all = std::iter::once((Some(posterior.shared.store()), Vec::new())).chain(arms);
            all.map(|(shared, arms)| Some(form::Posterior { shared, arms }))
        }
        let piece = |manifest, chance, size| form::Pool {
            manifest,
            chance,
            size,
            others: Vec::new(),
        };
        let sizes = self.size.iter().flat_map(pieces);
        std::iter::once(piece(Some(self.manifest()), None, None))
            .chain(pieces(&self.chance).map(move |chance| piece(None, chance, None)))
            .chain(sizes.map(move |size| piece(None, None, size)))
            .chain(self.others.iter().map(whole))
    }

    /// Reads and validates the sum of its [`pieces`](Self::pieces).
    pub fn from_form(form: form::Pool) -> Result<Self> {
        let pool = Self::one_from_form(form)?;
        check_roles(&pool).map(|()| pool)
    }

    fn one_from_form(form: form::Pool) -> Result<Self> {
        let restore = |form: form::Posterior| -> Result<_> {
            let shared = Stored::restore(form.shared.ok_or_else(missing)?)?;
            Ok(posterior(shared, Stored::restore(form.arms)?))
        };
        let chance = restore(form.chance.ok_or_else(missing)?)?;
        let size = form.size.map(restore).transpose()?;
        let others = form
            .others
            .into_iter()
            .map(|other| Self::one_from_form(other).map(Arc::new));
        let (manifest, others) = (
            form.manifest.ok_or_else(missing)?,
            others.collect::<Result<_>>()?,
        );
        Self::checked(manifest, (chance, size), others, None)
    }
}
