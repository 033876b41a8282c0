/// How to fit a [`Design`](super::Design).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Settings {
    /// The prior N(0, sd² I) on the columns as given. Without it, the default of [`pgts::Regression`].
    pub prior_sd: Option<f64>,
    /// The draws to keep from each chain.
    pub draws: usize,
    /// The number of chains.
    pub chains: usize,
    /// The seed.
    pub seed: u64,
    /// The probability inside each interval.
    pub level: f64,
    /// Whether rows of many trials get exact Pólya-Gamma draws too.
    pub exact: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            prior_sd: None,
            draws: 1000,
            chains: 4,
            seed: 1,
            level: 0.95,
            exact: false,
        }
    }
}
