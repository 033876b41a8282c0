//! From each draw's best page to the page that is served, and to exact probabilities.

use rand::RngExt;

use super::ascent::{Ascent, Reward};
use super::effects::{Effects, is_unseen};
use crate::decide::fading_floor::{self, FadingFloor};
use crate::decide::ranking::{UNRANKABLE, sample_or_none};
use crate::decide::{Decision, OptionChances, Pool, Request, Scores, Shrink, Slot, twins};
use crate::error::{Error, Result, ensure};
use crate::lanes::LANES;
use crate::random::Stream;
use crate::schema::{Factor, Layout, check_text, page};

/// How pages come about for one request. A page is a place within each factor.
///
/// With probability `floor` every option is picked at random. Otherwise the page is one draw's
/// best, in which twins swap at random, and the fading floor may then change one factor.
pub struct Pages<'a> {
    layout: &'a Layout,
    /// Draw after draw, each factor's best option.
    best: Vec<usize>,
    /// For each option of all factors, the first that the model cannot tell from it.
    twins: Vec<u32>,
    /// Each option's share of the draws, and its fading floor.
    wins: Vec<f64>,
    fading: Vec<f64>,
    floor: f64,
    /// The share of traffic that gets the baseline's page.
    holdout: Option<(f64, Vec<usize>)>,
}

/// The page that a [`Holdout`](crate::Holdout)'s baseline names.
pub fn baseline_page(layout: &Layout, baseline: &[String]) -> Result<Vec<usize>> {
    let id = match baseline {
        [] => return Ok(vec![0; layout.factors().len()]),
        [id] => check_text("the baseline's id", id).map(|()| page::options(id))?,
        _ => None,
    };
    let options = id.ok_or_else(|| {
        Error::Invalid("a layout's baseline must name an option for each factor".into())
    })?;
    (layout.places(options)).map_err(|cause| Error::Invalid(format!("in the baseline, {cause}")))
}

/// One model's effects for each block of draws, and its weight in the goal.
struct Model {
    chance: Vec<Effects>,
    size: Option<(Vec<Effects>, f32)>,
    weight: f32,
}

impl Model {
    fn new(pool: &Pool, request: &Request, layout: &Layout, weight: f64) -> Result<Self> {
        let shrink = pool.options_shrink();
        // As for arms, the doubt about an option's usual size is not shrunk. The weight joins the
        // unit, so that neither need fit single precision by itself.
        let size = pool.size.as_ref().map(|size| {
            let effects = pool.effects(
                size,
                request,
                layout,
                Shrink {
                    level: 1.0,
                    ..shrink
                },
            );
            effects.map(|effects| (effects, (size.shared.log_unit + weight.abs().ln()) as f32))
        });
        Ok(Self {
            weight: if size.is_some() {
                weight.signum()
            } else {
                weight.clamp(-1e30, 1e30)
            } as f32,
            chance: pool.effects(&pool.chance, request, layout, shrink)?,
            size: size.transpose()?,
        })
    }

    fn reward(&self, block: usize) -> Reward<'_> {
        Reward {
            chance: &self.chance[block],
            size: (self.size.as_ref()).map(|(effects, log_unit)| (&effects[block], *log_unit)),
            weight: self.weight,
        }
    }
}

impl Pool {
    fn options_shrink(&self) -> Shrink {
        Shrink::of_options(
            self.chance.shared.scales.preset(),
            self.settings.exploration,
        )
    }

    /// The models that count at these prices of the limits. There is at least one.
    fn weighed_models(
        &self,
        request: &Request,
        layout: &Layout,
        prices: &[f64],
    ) -> Result<Vec<Model>> {
        let goal = (!self.is_plain()).then(|| self.goal(prices).summands);
        let counted = goal.iter().flatten().filter(|of| of.goal != of.charge);
        let models = counted.map(|of| Model::new(of.pool, request, layout, of.goal - of.charge));
        match models.collect::<Result<Vec<_>>>()? {
            models if models.is_empty() => Ok(vec![Model::new(self, request, layout, 1.0)?]),
            models => Ok(models),
        }
    }

    /// Checks the request, and finds each draw's best page at these prices of the limits.
    pub(in crate::decide) fn pages<'a>(
        &self,
        request: &Request,
        layout: &'a Layout,
        prices: &[f64],
    ) -> Result<Pages<'a>> {
        request.check()?;
        let (draws, factors) = (self.settings.draws, layout.factors());
        let models = self.weighed_models(request, layout, prices)?;
        let mut pages = Pages::blank(layout, self.settings.floor);
        let mut fading = FadingFloor::new(&self.settings, self.options_shrink());
        Scores::with(|worth| {
            worth.reset(pages.wins.len(), draws);
            for block in 0..draws.div_ceil(LANES) {
                let rewards = Vec::from_iter(models.iter().map(|model| model.reward(block)));
                let ascent = Ascent::run(factors, &rewards);
                for lane in 0..LANES.min(draws - block * LANES) {
                    let choices = ascent.choices.iter().flatten();
                    pages
                        .best
                        .extend(choices.map(|choices| choices[lane] as usize));
                }
                let stride = worth.stride();
                for (row, lanes) in worth
                    .values_mut()
                    .chunks_exact_mut(stride)
                    .zip(&ascent.worth)
                {
                    ensure!(!lanes.0[0].is_nan(), Invalid, "{UNRANKABLE}");
                    row[block * LANES..][..LANES].copy_from_slice(&lanes.0);
                }
                fading.worth = ascent.stake;
            }
            pages.find_twins(self);
            pages.count_wins();
            for factor in factors.iter().filter(|_| fading.is_on()) {
                let (worth_of, wins) = (
                    |option| worth.of(factor.start + option),
                    &pages.wins[factor.places()],
                );
                let floors = fading.of_arms(pgts_simd::level(), worth_of, wins, &[]);
                for (option, floor) in factor.places().zip(floors) {
                    pages.fading[option] = floor / factors.len() as f64;
                }
            }
            twins::level(&pages.twins, &mut pages.fading, |_| true);
            Ok(pages)
        })
    }
}

impl<'a> Pages<'a> {
    fn blank(layout: &'a Layout, floor: f64) -> Self {
        let options = layout.alone().len() - 1;
        Self {
            layout,
            best: Vec::with_capacity(LANES * layout.factors().len()),
            twins: Vec::new(),
            wins: vec![0.0; options],
            fading: vec![0.0; options],
            floor,
            holdout: None,
        }
    }

    /// Serves one page with certainty.
    pub fn only(layout: &'a Layout, page: &[usize]) -> Self {
        let mut pages = Self::blank(layout, 0.0);
        pages.best.extend(page);
        pages.count_wins();
        pages
    }

    /// The probabilities become those of both groups together.
    pub fn with_holdout(self, share: f64, baseline: Vec<usize>) -> Self {
        Self {
            holdout: Some((share, baseline)),
            ..self
        }
    }

    /// A factor's options are twins if they have never been learnt from and have no features.
    fn find_twins(&mut self, pool: &Pool) {
        let (vocabulary, alone) = (&pool.chance.shared.vocabularies.arms, self.layout.alone());
        for factor in self.layout.factors() {
            let is_blank = |&option: &usize| {
                alone[option].features.entries().len() == 1 && is_unseen(vocabulary, &alone[option])
            };
            let mut blank = factor.places().filter(is_blank);
            let Some(first) = blank.next() else { continue };
            for option in blank {
                self.twins
                    .extend(self.twins.len() as u32..self.wins.len() as u32);
                self.twins[option] = first as u32;
            }
        }
    }

    /// Each draw's best page.
    pub(super) fn draws(&self) -> std::slice::ChunksExact<'_, usize> {
        self.best.chunks_exact(self.layout.factors().len())
    }

    fn count_wins(&mut self) {
        let mut wins = std::mem::take(&mut self.wins);
        for page in self.draws() {
            for (factor, place) in self.layout.factors().iter().zip(page) {
                wins[factor.start + place] += 1.0;
            }
        }
        let draws = self.draws().len() as f64;
        wins.iter_mut().for_each(|wins| *wins /= draws);
        twins::level(&self.twins, &mut wins, |_| true);
        self.wins = wins;
    }

    /// The bandit's own page.
    pub fn sample(&self, rng: &mut Stream) -> Vec<usize> {
        let factors = self.layout.factors();
        if rng.random_bool(self.floor) {
            return factors
                .iter()
                .map(|factor| rng.random_range(0..factor.ids.len()))
                .collect();
        }
        let best = &self.best[rng.random_range(0..self.draws().len()) * factors.len()..];
        let mut options = Vec::from_iter(
            factors
                .iter()
                .zip(best)
                .map(|(factor, place)| factor.start + place),
        );
        twins::shuffle(&self.twins, &mut options, rng);
        let changed = sample_or_none(&self.fading, rng);
        let place = |(factor, option): (&Factor, usize)| {
            changed
                .filter(|other| factor.places().contains(other))
                .unwrap_or(option)
                - factor.start
        };
        factors.iter().zip(options).map(place).collect()
    }

    /// The exact probability that this page is served.
    pub fn probability(&self, page: &[usize]) -> f64 {
        let factors = self.layout.factors();
        let kind = |factor: usize, place: usize| {
            let option = factors[factor].start + place;
            self.twins.get(option).map_or(option as u32, |&first| first)
        };
        // For each factor, how many options share the wins of the page's.
        let alike = |(at, &place): (usize, &usize)| {
            let twins = self.twins.get(factors[at].places()).unwrap_or_default();
            twins
                .iter()
                .filter(|&&first| first == kind(at, place))
                .count()
                .max(1) as f64
        };
        let alike = Vec::from_iter(page.iter().enumerate().map(alike));
        let given = |at: usize| self.fading[factors[at].start + page[at]] * alike[at];
        let unchanged = 1.0 - self.fading.iter().sum::<f64>();
        let as_drawn = unchanged + (0..page.len()).map(given).sum::<f64>();
        let under = |best: &[usize]| {
            let mut differing =
                (0..page.len()).filter(|&at| kind(at, best[at]) != kind(at, page[at]));
            match differing.next() {
                None => as_drawn,
                Some(only) if differing.next().is_none() => given(only),
                Some(_) => 0.0,
            }
        };
        let drawn = self.draws().map(under).sum::<f64>() / self.draws().len() as f64;
        let pages: f64 = factors
            .iter()
            .map(|factor| factor.ids.len() as f64)
            .product();
        let own = (1.0 - self.floor) * drawn / alike.iter().product::<f64>() + self.floor / pages;
        self.mixed(own, |baseline| baseline == page)
    }

    /// The probability of something in both groups together, given the bandit's `own`.
    fn mixed(&self, own: f64, holds: impl Fn(&[usize]) -> bool) -> f64 {
        let both = |(share, baseline): &(f64, Vec<usize>)| {
            (1.0 - share) * own + share * f64::from(holds(baseline))
        };
        self.holdout.as_ref().map_or(own, both).min(1.0)
    }

    fn option_chances(&self) -> Vec<f64> {
        let mut chances = self.wins.clone();
        for (at, factor) in self.layout.factors().iter().enumerate() {
            let chances = &mut chances[factor.places()];
            fading_floor::raise(chances, &self.fading[factor.places()]);
            let uniform = (chances.len() as f64).recip();
            for (place, chance) in chances.iter_mut().enumerate() {
                let own = *chance + self.floor * (uniform - *chance);
                *chance = self.mixed(own, |baseline| baseline[at] == place);
            }
        }
        chances
    }

    /// The decision that serves a page.
    pub fn decision(
        &self,
        request: &Request,
        version: u64,
        page: &[usize],
        rng: &mut Stream,
    ) -> Decision {
        let arm = self.layout.page_at(page);
        let slot = Slot::new(&arm, self.probability(page), Vec::new());
        Decision {
            arms: [arm].into(),
            option_probabilities: Some(OptionChances::new(self.layout, self.option_chances())),
            ..Decision::new(request, version, vec![slot], rng)
        }
    }
}
