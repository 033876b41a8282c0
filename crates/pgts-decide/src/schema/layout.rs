//! A page that has one option for each of several factors.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Arm, Features, Offer, Value, check_text, limits, page};
use crate::error::{Error, Result, ensure};

/// One part of a page, such as its headline, with the options that it may have.
#[derive(Clone, Debug, PartialEq)]
pub struct Factor {
    pub(crate) name: Arc<str>,
    pub(crate) ids: Arc<[Arc<str>]>,
    options: Arc<[Arm]>,
    /// Each option's part of a page's id.
    parts: Vec<String>,
    /// Where its options start among those of all factors.
    pub(crate) start: usize,
}

impl Factor {
    fn new(name: Arc<str>, options: Arc<[Arm]>) -> Result<Self> {
        check_text("a factor's name", &name)?;
        ensure!(!name.is_empty(), Invalid, "a factor's name is empty");
        ensure!(
            !options.is_empty(),
            Invalid,
            "factor {name:?} has no options"
        );
        let mut seen = foldhash::HashSet::default();
        for option in options.iter() {
            let id = option.id();
            (option.check())
                .map_err(|cause| Error::Invalid(format!("in factor {name:?}, {cause}")))?;
            ensure!(
                seen.insert(id),
                Invalid,
                "factor {name:?} has the option {id:?} twice"
            );
            ensure!(
                *option == Arm::new(id).with_features(option.features.clone()),
                Invalid,
                "option {id:?} of factor {name:?} may have only an id and features"
            );
        }
        Ok(Self {
            ids: options.iter().map(|option| option.id.clone()).collect(),
            parts: (options
                .iter()
                .map(|option| page::spelled(&name, option.id())))
            .collect(),
            name,
            options,
            start: 0,
        })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its options, as given.
    pub fn options(&self) -> &[Arm] {
        &self.options
    }

    /// Its options' places among those of all factors.
    #[inline]
    pub(crate) fn places(&self) -> std::ops::Range<usize> {
        self.start..self.start + self.ids.len()
    }

    /// What an option gives a page: itself as the factor's value, and its features, each named as
    /// `factor.feature`.
    fn described(&self, option: &Arm) -> Features {
        let itself = Features::new().with(self.name.clone(), option.id.clone());
        let features = option.features.prefixed(&format!("{}.", self.name));
        Features::joined([&itself.tolerant(), &features].into_iter())
    }
}

#[derive(Debug)]
struct Parts {
    factors: Vec<Factor>,
    /// Every option as a page that has nothing else, and last a page that has nothing.
    alone: Vec<Arm>,
    first_page: Offer,
}

/// Factors and their options, checked and hashed once. A page has one option for each factor.
/// Cloning is cheap.
///
/// ```
/// # use pgts_decide as pgts;
/// use pgts::{Arm, Layout, Request};
///
/// let layout = Layout::new([
///     ("headline", ["Save more", "Start now"].map(Arm::new)),
///     ("image", ["people", "product"].map(Arm::new)),
/// ])?;
/// let page = layout.page([("headline", "Start now"), ("image", "people")])?;
/// assert_eq!(page.id(), "layout:headline=Start now&image=people");
/// let request = Request::from(&layout);
/// # Ok::<(), pgts::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Layout(Arc<Parts>);

impl Layout {
    /// Takes each factor's name and options. An option is an [`Arm`] with an id and any features.
    pub fn new<N: Into<Arc<str>>, O: Into<Arc<[Arm]>>>(
        given: impl IntoIterator<Item = (N, O)>,
    ) -> Result<Self> {
        let (mut factors, mut count) = (Vec::new(), 0);
        for (name, options) in given {
            let options = options.into();
            count += options.len();
            ensure!(
                factors.len() < limits::FACTORS && count <= limits::OPTIONS,
                Limit,
                "a layout has at most {} factors, and {} options in all",
                limits::FACTORS,
                limits::OPTIONS
            );
            factors.push(Factor::new(name.into(), options)?);
        }
        ensure!(!factors.is_empty(), Invalid, "the layout has no factors");
        factors.sort_by(|a, b| a.name.cmp(&b.name));
        let longest = factors
            .iter()
            .filter_map(|factor| factor.parts.iter().max_by_key(|part| part.len()));
        let bytes = page::joined(longest.map(String::as_str)).len();
        ensure!(
            bytes <= limits::TEXT_BYTES,
            Limit,
            "a page's id spells its factors and options, and may have at most {} bytes, but here one has {bytes}; give the options shorter ids",
            limits::TEXT_BYTES
        );
        let layout = Self::of(factors);
        layout.check_names()?;
        Ok(layout)
    }

    /// The layout of all the options that some pages had, given the pages' features. An option has
    /// the features that it had last.
    #[doc(hidden)]
    pub fn spanning<'a>(pages: impl IntoIterator<Item = &'a Features>) -> Result<Self> {
        let mut factors = IndexMap::<&str, IndexMap<&str, &Features>>::new();
        let inner = |name: &'a str, factor: &str| name.strip_prefix(factor)?.strip_prefix('.');
        for page in pages {
            for (name, value) in page.iter() {
                if let Value::Category(option) = value
                    && page.iter().all(|(other, _)| inner(name, other).is_none())
                {
                    factors.entry(name).or_default().insert(option, page);
                }
            }
        }
        Self::new(factors.into_iter().map(|(factor, options)| {
            let described = options.into_iter().map(|(id, page)| {
                let own = page
                    .iter()
                    .filter_map(|(name, value)| Some((inner(name, factor)?, value.clone())));
                Arm::new(id).with_features(Features::from_iter(own).tolerant())
            });
            (factor, Vec::from_iter(described))
        }))
    }

    fn of(mut factors: Vec<Factor>) -> Self {
        let (all, mut alone) = (Arc::<str>::from(page::ALL), Vec::new());
        for factor in &mut factors {
            factor.start = alone.len();
            let described = factor.options.iter().map(|option| factor.described(option));
            alone.extend(described.map(|features| Arm::page(all.clone(), features)));
        }
        alone.push(Arm::page(all, Features::new()));
        let mut parts = Parts {
            factors,
            alone,
            first_page: Offer::new(Arc::new([])),
        };
        parts.first_page = Offer::new([parts.page(&vec![0; parts.factors.len()])].into());
        Self(Arc::new(parts))
    }

    /// No two factors may give a page the same feature.
    fn check_names(&self) -> Result<()> {
        let mut owners = foldhash::HashMap::default();
        for factor in self.factors() {
            for option in &self.0.alone[factor.places()] {
                option.features.check()?;
                for (name, _) in option.features.iter() {
                    ensure!(
                        *owners.entry(name).or_insert(factor.start) == factor.start,
                        Invalid,
                        "the layout has {name:?} twice"
                    );
                }
            }
        }
        Ok(())
    }

    /// The factors, in order of name.
    #[inline]
    pub fn factors(&self) -> &[Factor] {
        &self.0.factors
    }

    /// The place among [`factors`](Self::factors) of the one with this name.
    pub fn position(&self, name: &str) -> Result<usize> {
        let found = self
            .factors()
            .iter()
            .position(|factor| factor.name() == name);
        found.ok_or_else(|| {
            let name = &name[..name.floor_char_boundary(100)];
            let names = Vec::from_iter(self.factors().iter().map(Factor::name));
            Error::Invalid(format!(
                "the layout has no factor {name:?}, but only {names:?}"
            ))
        })
    }

    /// The page that has these factors' options, as an arm to observe or to predict.
    pub fn page<T: AsRef<str>>(&self, options: impl IntoIterator<Item = (T, T)>) -> Result<Arm> {
        Ok(self.page_at(&self.places(options)?))
    }

    /// For each factor, the place of the option that is named for it.
    #[doc(hidden)]
    pub fn places<T: AsRef<str>>(
        &self,
        options: impl IntoIterator<Item = (T, T)>,
    ) -> Result<Vec<usize>> {
        let mut places = vec![None; self.factors().len()];
        for (name, option) in options {
            let (at, option) = (self.position(name.as_ref())?, option.as_ref());
            check_text("an option's id", option)?;
            places[at] = self.factors()[at].ids.iter().position(|id| **id == *option);
            let name = name.as_ref();
            ensure!(
                places[at].is_some(),
                Invalid,
                "factor {name:?} has no option {option:?}"
            );
        }
        let named = |(place, factor): (Option<usize>, &Factor)| {
            place.ok_or_else(|| {
                Error::Invalid(format!(
                    "the page has no option for factor {:?}",
                    factor.name
                ))
            })
        };
        places.into_iter().zip(self.factors()).map(named).collect()
    }

    /// The page that has each factor's option at these places.
    #[doc(hidden)]
    pub fn page_at(&self, places: &[usize]) -> Arm {
        self.0.page(places)
    }

    /// The same with only one option left in one factor, both given by their places.
    pub(crate) fn with_only(&self, factor: usize, option: usize) -> Self {
        let narrowed = |(at, all): (usize, &Factor)| match at == factor {
            true => Factor {
                name: all.name.clone(),
                ids: all.ids[option..=option].into(),
                options: all.options[option..=option].into(),
                parts: all.parts[option..=option].into(),
                start: 0,
            },
            false => all.clone(),
        };
        Self::of(self.factors().iter().enumerate().map(narrowed).collect())
    }

    /// Makes the options' features [tolerant](Features::tolerant).
    #[must_use]
    pub fn tolerant(self) -> Self {
        if self
            .0
            .alone
            .iter()
            .all(|option| option.features.is_tolerant())
        {
            return self;
        }
        let tolerant = |factor: &Factor| Factor {
            options: factor.options.iter().cloned().map(Arm::tolerant).collect(),
            ..factor.clone()
        };
        Self::of(self.factors().iter().map(tolerant).collect())
    }

    /// Every option as a page that has nothing else, and last a page that has nothing.
    pub(crate) fn alone(&self) -> &[Arm] {
        &self.0.alone
    }

    pub(crate) fn first_page(&self) -> &Offer {
        &self.0.first_page
    }
}

impl Parts {
    fn page(&self, places: &[usize]) -> Arm {
        let chosen = || self.factors.iter().zip(places);
        let id = page::joined(chosen().map(|(factor, &place)| &*factor.parts[place]));
        let features = chosen().map(|(factor, place)| &self.alone[factor.start + place].features);
        Arm::page(id.into(), Features::joined(features))
    }
}

impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.factors() == other.factors()
    }
}
