//! The prior's scales: fixed for the linear model, and otherwise learnt from the evidence.
//!
//! A group's log scale is normal around its family's, and that around a default. Each refresh takes
//! one capped scoring step on the evidence, in which the coefficients are integrated out.

use super::{Family, Group, Ordered, Preset, TermId};
use crate::settings::{Model, PriorScales};
use crate::tuning::TUNING;

/// What some coefficients say of their scale.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Evidence {
    /// The sum of their squared posterior means.
    pub squares: f64,
    /// How many of them the data have determined, each from 0 to 1.
    pub determined: f64,
    /// The sum of the squares of those shares.
    pub information: f64,
}

impl Evidence {
    /// Of one coefficient. `share` is its posterior variance over its prior's.
    #[inline]
    pub fn of(mean: f64, share: f64) -> Self {
        let determined = (1.0 - share).clamp(
            TUNING.scales.least_determined,
            TUNING.scales.most_determined,
        );
        Self {
            squares: mean * mean,
            determined,
            information: determined.clamp(0.0, 1.0).powi(2),
        }
    }

    pub fn join(&mut self, factor: f64, other: Self) {
        self.squares += factor * other.squares;
        self.determined += factor * other.determined;
        self.information += factor * other.information;
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Learnt {
    pub log_sd: f64,
    /// What retired arms said.
    pub past: Evidence,
}

/// The prior: a normal distribution for each group of coefficients.
#[derive(Clone, Debug, Default)]
pub struct Scales {
    pub model: Model,
    /// All the scales of a model that learns none. Others take those of the constant and the slots.
    pub fixed: PriorScales,
    pub arms_have_features: bool,
    /// The prior means of the constant that all arms share, and of how much a match helps.
    pub constant: f64,
    pub matching: f64,
    /// By the keys of groups.
    pub groups: Ordered<Learnt>,
    /// Each family's log scale, by the key of its group for feature 0.
    pub families: Ordered<f64>,
}

fn family_of(group: Group) -> Group {
    let bare = |term: TermId| TermId::new(0, term.family());
    Group {
        arm: group.arm.map(bare),
        context: bare(group.context),
    }
}

/// The centre of the prior of a family's scale, which is also where it starts.
fn default_sd(Group { arm, context }: Group) -> f64 {
    match arm {
        None => context
            .family()
            .own_scale
            .map_or(TUNING.scales.smallest, |scale| scale()),
        Some(arm) if arm == TermId::CONSTANT => (context.family().context_scale)(),
        Some(arm) if context == TermId::CONSTANT => (arm.family().arm_scale)(),
        Some(_) => TUNING.priors.product,
    }
}

/// Whether these are arms' own effects of the context.
fn is_own(group: Group) -> bool {
    group.arm.is_none() && group.context != TermId::CONSTANT
}

/// A normal factor on the log scale of a group or a family.
#[derive(Clone, Copy)]
struct Factor {
    group: Group,
    precision: f64,
    /// The precision times the mean.
    shift: f64,
}

/// Adds its prior to the evidence on each family's log scale. If some kinds of feature change which
/// arm is best, others are likely to, so the priors of the arms' own effects share an offset.
fn add_family_priors(families: &mut Ordered<Factor>) {
    let variance = TUNING.scales.family_spread.powi(2);
    let (mut precision, mut shift) = (TUNING.scales.offset_spread.powi(-2), 0.0);
    for family in families.values().filter(|family| is_own(family.group)) {
        let share = (1.0 + variance * family.precision).recip();
        precision += share * family.precision;
        shift += share * (family.shift - family.precision * default_sd(family.group).ln());
    }
    for family in families.values_mut() {
        let offset = if is_own(family.group) {
            shift / precision
        } else {
            0.0
        };
        family.precision += 1.0 / variance;
        family.shift += (default_sd(family.group).ln() + offset) / variance;
    }
}

impl Scales {
    #[inline]
    pub fn preset(&self) -> &'static Preset {
        Preset::of(self.model)
    }

    /// The prior's mean.
    pub fn mean(&self, group: Group) -> f64 {
        if group.context.family() == Family::MATCH {
            self.matching
        } else if (group.arm, group.context) == (Some(TermId::CONSTANT), TermId::CONSTANT) {
            self.constant
        } else {
            0.0
        }
    }

    fn fixed_sd(&self, Group { arm, context }: Group) -> Option<f64> {
        let (fixed, is_constant) = (&self.fixed, context == TermId::CONSTANT);
        Some(match arm {
            Some(arm) if is_constant && arm == TermId::CONSTANT => fixed.shared_constant,
            _ if context.family() == Family::SLOT => fixed.slot,
            _ if context.family() == Family::EPOCH => TUNING.priors.epoch,
            _ if context.family() == Family::MATCH => TUNING.priors.match_sd,
            _ if self.preset().learns_scales => return None,
            None if is_constant && self.arms_have_features => fixed.arm_residual,
            None if is_constant => fixed.arm_constant,
            None => fixed.arm_slope,
            Some(_) if is_constant => fixed.feature_slope,
            Some(_) => fixed.shared_slope,
        })
    }

    fn log_sd(&self, group: Group) -> f64 {
        let of_family = || self.families.get(&family_of(group).key()).copied();
        let learnt = self.groups.get(&group.key()).map(|learnt| learnt.log_sd);
        learnt
            .or_else(of_family)
            .unwrap_or_else(|| default_sd(group).ln())
    }

    pub fn sd(&self, group: Group) -> f64 {
        self.fixed_sd(group)
            .unwrap_or_else(|| self.log_sd(group).exp())
    }

    /// Gives a new group its first scale, and forgets any earlier group of its name.
    pub fn start(&mut self, group: Group, sd: f64) {
        let (log_sd, past) = (sd.ln(), Evidence::default());
        self.groups.insert(group.key(), Learnt { log_sd, past });
    }

    /// Keeps what a retired arm said of a scale.
    pub fn remember(&mut self, group: Group, evidence: Evidence) {
        if let Some(learnt) = self.groups.get_mut(&group.key()) {
            learnt.past.join(1.0, evidence);
        }
    }

    pub fn decay(&mut self, factor: f64) {
        self.groups
            .values_mut()
            .for_each(|learnt| learnt.past.join(factor - 1.0, learnt.past));
    }

    /// One step for these groups and their families. Returns the largest change in standard errors.
    /// `least` gives the smallest scale that a group may have.
    pub fn step(&mut self, evidence: &[(Group, Evidence)], least: impl Fn(Group) -> f64) -> f64 {
        let spread = TUNING.scales.spread.powi(2);
        let mut factors = Vec::with_capacity(evidence.len());
        let mut families: Ordered<Factor> = Ordered::default();
        for &(group, mut evidence) in evidence
            .iter()
            .filter(|(group, _)| self.fixed_sd(*group).is_none())
        {
            let log_sd = self.log_sd(group);
            self.groups
                .get(&group.key())
                .inspect(|learnt| evidence.join(1.0, learnt.past));
            let fit = evidence.squares * (-2.0 * log_sd).exp();
            let precision = 2.0 * evidence.information
                + TUNING.scales.damping * (fit + evidence.determined.max(0.0));
            let shift = fit - evidence.determined + precision * log_sd;
            let empty = Factor {
                group: family_of(group),
                precision: 0.0,
                shift: 0.0,
            };
            let family = families.entry(empty.group.key()).or_insert(empty);
            family.precision += precision / (1.0 + spread * precision);
            family.shift += shift / (1.0 + spread * precision);
            factors.push((group, log_sd, precision, shift));
        }
        add_family_priors(&mut families);
        let toward = |from: f64, to: f64, least: f64| {
            (from + (to - from).clamp(-TUNING.scales.longest_step, TUNING.scales.longest_step))
                .clamp(least.ln(), TUNING.scales.largest.ln())
        };
        let mut largest = 0.0f64;
        for (group, log_sd, precision, shift) in factors {
            let family = families[&family_of(group).key()];
            let precision = precision + 1.0 / spread;
            let next = toward(
                log_sd,
                (shift + family.shift / family.precision / spread) / precision,
                least(group),
            );
            largest = largest
                .max((next - log_sd).abs() * precision.min(TUNING.scales.most_precision).sqrt());
            let learnt = self.groups.entry(group.key()).or_insert(Learnt {
                log_sd,
                past: Evidence::default(),
            });
            learnt.log_sd = next;
        }
        for (
            key,
            Factor {
                group,
                precision,
                shift,
            },
        ) in families
        {
            let family = self
                .families
                .entry(key)
                .or_insert_with(|| default_sd(group).ln());
            *family = toward(*family, shift / precision, TUNING.scales.smallest);
        }
        largest
    }
}
