//! Lines with bands, and points with whiskers, as SVG.
//!
//! Every position is a percentage of the plot, so the plot stretches while its text keeps its size.

use askama::Template;

use crate::Axis;
use crate::axis::Scale;

/// A named set of points, each `[x, y, low, high]`. Those that are not finite are left out.
#[derive(Debug)]
pub struct Series {
    name: String,
    class: String,
    points: Vec<[f64; 4]>,
    /// Whether each point but the first is joined to the one before it.
    joins: Vec<bool>,
    hints: Vec<String>,
}

impl Series {
    /// A line in the `index`th colour, inside a band.
    pub fn band(name: &str, index: usize, points: impl IntoIterator<Item = [f64; 4]>) -> Self {
        let is_finite = |point: &[f64; 4]| point.iter().all(|value| value.is_finite());
        let points: Vec<_> = points.into_iter().filter(is_finite).collect();
        Self {
            name: name.into(),
            class: colour(index),
            // A line through one place would not show.
            joins: vec![
                points.iter().any(|point| point[0] != points[0][0]);
                points.len().saturating_sub(1)
            ],
            hints: Vec::new(),
            points,
        }
    }

    /// A line alone.
    pub fn line(name: &str, index: usize, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::band(name, index, points.into_iter().map(|(x, y)| [x, y, y, y]))
    }

    /// Separate points, each on its interval.
    pub fn whiskers(name: &str, index: usize, points: impl IntoIterator<Item = [f64; 4]>) -> Self {
        Self::band(name, index, points).broken_past(f64::NEG_INFINITY)
    }

    /// Breaks the line between points that lie further apart than `gap`.
    #[must_use]
    pub fn broken_past(mut self, gap: f64) -> Self {
        for (join, pair) in self.joins.iter_mut().zip(self.points.windows(2)) {
            *join &= pair[1][0] - pair[0][0] <= gap;
        }
        self
    }

    /// Gives each point a dot, with a text that shows when it is pointed at.
    #[must_use]
    pub fn hinted(mut self, hints: impl IntoIterator<Item = String>) -> Self {
        self.hints = hints.into_iter().collect();
        self
    }

    /// A dashed grey line to compare with.
    pub fn guide(name: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self {
            class: GUIDE.into(),
            ..Self::line(name, 0, points)
        }
    }
}

const GUIDE: &str = "guide";

/// The CSS classes of the `index`th series. After ten colours, lines are dashed.
pub(crate) fn colour(index: usize) -> String {
    format!("c{} dash{}", index % 10, index / 10 % 3)
}

/// Some series on two axes.
#[derive(Debug, Template)]
#[template(path = "chart.html")]
pub struct Chart {
    caption: Option<String>,
    x_title: String,
    y_title: String,
    x_ticks: Vec<(f64, String)>,
    y_ticks: Vec<(f64, String)>,
    /// In percent of the plot.
    series: Vec<Series>,
    across: Scale,
    /// The start and the width of each shaded stretch, in percent.
    shades: Vec<(f64, f64)>,
    is_cut: bool,
    if_empty: String,
}

#[derive(Template)]
#[template(path = "legend.html")]
pub(crate) struct Legend<'a> {
    series: &'a [Series],
}

impl Chart {
    /// A chart as wide as the page, with a legend.
    pub fn new(x: &Axis, y: &Axis, series: Vec<Series>) -> Self {
        Self::lay_out(None, (x, y), series)
    }

    /// A small chart with a caption.
    pub fn panel(caption: &str, x: &Axis, y: &Axis, series: Vec<Series>) -> Self {
        Self::lay_out(Some(caption.into()), (x, y), series)
    }

    /// What to say in the chart's place if it has no points.
    #[must_use]
    pub fn if_empty(self, text: &str) -> Self {
        Self {
            if_empty: text.into(),
            ..self
        }
    }

    /// Shades these stretches of the horizontal axis, as far as they lie on it.
    #[must_use]
    pub fn shaded(mut self, stretches: impl IntoIterator<Item = (f64, f64)>) -> Self {
        for (from, to) in stretches {
            let [from, to] = [from, to].map(|end| (1e4 * self.across.share(end)).round() / 100.0);
            if to > 0.0 && from < 100.0 {
                // Even a moment must show.
                self.shades.push((from, (to - from).max(0.4)));
            }
        }
        self
    }

    pub(crate) fn legend(&self) -> Legend<'_> {
        Legend {
            series: &self.series,
        }
    }

    /// Whether a narrow chart has room for only every other label along its foot.
    fn is_crowded(&self) -> bool {
        let widest = self.x_ticks.iter().map(|tick| tick.1.chars().count()).max();
        self.x_ticks.len() > 4 || self.x_ticks.len() * widest.unwrap_or(0) > 24
    }

    fn is_empty(&self) -> bool {
        let is_blank = |series: &Series| series.class == GUIDE || series.points.is_empty();
        self.series.iter().all(is_blank)
    }

    fn lay_out(caption: Option<String>, (x, y): (&Axis, &Axis), mut series: Vec<Series>) -> Self {
        let ticks = if caption.is_some() { 5.0 } else { 7.0 };
        let points = || series.iter().flat_map(|series| &series.points);
        let (least, most) = band_limits(points().map(|point| point[1]));
        let heights = || points().flat_map(|point| point[1..].iter().copied());
        let is_cut = heights().any(|height| height < least || height > most);
        let across = x.scale(points().map(|point| point[0]), ticks);
        let shown = || heights().map(|height| height.clamp(least, most));
        // An axis that ends just short of 0 would be read as reaching it.
        let top = shown().map(f64::abs).fold(0.0, f64::max);
        let zero = shown()
            .any(|height| height.abs() < top / 3.0)
            .then_some(0.0);
        let up = y.scale(shown().chain(zero), ticks);
        let to_x = |value| (1e4 * across.share(value)).round() / 100.0;
        let to_y = |value| (1e4 * (1.0 - up.share(value))).round() / 100.0;
        for point in series.iter_mut().flat_map(|series| &mut series.points) {
            let [x, y, low, high] = *point;
            *point = [to_x(x), to_y(y), to_y(low), to_y(high)];
        }
        let placed = |ticks: &[(f64, String)], to: &dyn Fn(f64) -> f64| {
            let ticks = ticks.iter();
            ticks.map(|(at, label)| (to(*at), label.clone())).collect()
        };
        Self {
            caption,
            x_title: x.title.clone(),
            y_title: y.title.clone(),
            x_ticks: placed(&across.ticks, &to_x),
            y_ticks: placed(&up.ticks, &to_y),
            series,
            across,
            shades: Vec::new(),
            is_cut,
            if_empty: "There is nothing to draw.".into(),
        }
    }
}

/// How far bands may stretch the scale: a very wide one would flatten every line.
fn band_limits(centres: impl Iterator<Item = f64>) -> (f64, f64) {
    let (low, high) = centres.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), y| {
        (low.min(y), high.max(y))
    });
    match 2.0 * low.abs().max(high.abs()) {
        room if room > 0.0 && room.is_finite() => (low - room, high + room),
        _ => (f64::NEG_INFINITY, f64::INFINITY),
    }
}

impl Series {
    /// The runs of points that are joined. A point that stands alone is drawn on its interval.
    fn pieces(&self) -> impl Iterator<Item = &[[f64; 4]]> {
        let mut start = 0;
        let runs = self.joins.split(|is_joined| !is_joined);
        runs.filter_map(move |joins| {
            let first = start;
            start += joins.len() + 1;
            self.points.get(first..start)
        })
    }
}

fn edge(points: &[[f64; 4]], at: usize) -> impl DoubleEndedIterator<Item = String> {
    points
        .iter()
        .map(move |point| format!("{},{} ", point[0], point[at]))
}

fn line_points(points: &[[f64; 4]]) -> String {
    edge(points, 1).collect()
}

fn band_points(points: &[[f64; 4]]) -> Option<String> {
    let has_band = points.iter().any(|point| point[2] != point[3]);
    has_band.then(|| edge(points, 2).chain(edge(points, 3).rev()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(points: &[[f64; 4]]) -> String {
        let axis = Axis::linear("", |value| value.to_string());
        let series = vec![
            Series::band("a", 0, points.iter().copied()),
            Series::guide("guide", [(0.0, 1.0), (2.0, 1.0)]),
        ];
        let chart = Chart::new(&axis, &axis, series);
        chart.if_empty("No clicks.").to_string()
    }

    #[test]
    fn one_point_shows_and_none_is_explained() {
        assert!(drawn(&[[1.0, 2.0, 1.0, 3.0]]).contains("<circle"));
        let empty = drawn(&[[1.0, f64::NAN, 0.0, 1.0]]);
        assert!(empty.contains("No clicks.") && !empty.contains("<svg"));
    }

    #[test]
    fn a_line_breaks_at_gaps_and_only_stretches_on_the_axis_are_shaded() {
        let axis = Axis::linear("", |value| value.to_string());
        let points = [0.0, 1.0, 5.0, 9.0, 10.0].map(|x| (x, 1.0));
        let line = Series::line("a", 0, points)
            .broken_past(2.0)
            .hinted(["<".into()]);
        let chart = Chart::new(&axis, &axis, vec![line])
            .shaded([(-9.0, -1.0), (2.0, 4.0)])
            .to_string();
        let counts = ["<polyline", "<circle", "<rect"].map(|tag| chart.matches(tag).count());
        assert_eq!(counts, [2, 2, 1]);
        assert!(chart.contains(r#"x="20%" width="20%""#) && !chart.contains("<title><"));
    }

    #[test]
    fn an_axis_that_would_start_near_zero_starts_at_it() {
        let has_zero = |low: f64| {
            let chart = drawn(&[[0.0, 1.0, low, 1.2], [2.0, 1.0, 0.9, 1.1]]);
            chart.contains("%\">0</text>")
        };
        assert!(has_zero(0.1) && !has_zero(0.8));
        let below = Series::line("a", 0, [(1.0, -3.1), (2.0, -3.0)]);
        let chart = Chart::new(&Axis::numbers(""), &Axis::numbers(""), vec![below]);
        assert!(!chart.to_string().contains("%\">0</text>"));
    }

    #[test]
    fn a_vast_band_is_cut_and_says_so() {
        let chart = drawn(&[[0.0, 0.0, 0.0, 170.0], [2.0, 1.0, 0.5, 2.0]]);
        assert!(chart.contains(">3</text>") && !chart.contains(">100</text>"));
        assert!(chart.contains("cut at"));
    }
}
