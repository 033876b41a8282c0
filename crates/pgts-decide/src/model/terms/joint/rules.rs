//! Rules: each is a conjunction of a few conditions, such as "age > 30 and not device=ios".
//!
//! They are the leaves of some extremely randomised trees (Geurts, Ernst and Wehenkel 2006), used
//! as columns of a regression (after Friedman and Popescu 2008). All arms share the trees, and a
//! split is worth what it explains for each arm.

use fearless_simd::dispatch;
use rand::RngExt;

use super::inputs::{Inputs, Point};
use super::sample::Sample;
use super::{Shape, family};
use crate::error::{Result, ensure};
use crate::lanes::Entry;
use crate::model::{Family, MeanSquare, Vocabulary};
use crate::random::{Stream, stream};
use crate::stored::{Stored, form, stored};
use crate::tuning::TUNING;

/// A row has one entry for each tree.
const TREES: usize = 8;

/// The most conditions in a rule. Every row takes this many steps down each tree.
const DEPTH: usize = 10;

/// The most sets of thresholds that a split tries.
const MOST_TRIES: usize = 6;

/// A row goes on to node `next`, or to the one after if its input is above the threshold. A leaf
/// is its own `next`, and its threshold is infinite.
#[derive(Clone, Copy, Debug)]
struct Node {
    input: u8,
    threshold: f32,
    next: u32,
}

stored! {
    Node as form::Node { input, threshold, next }
}

impl Node {
    fn leaf(at: usize) -> Self {
        Self {
            input: 0,
            threshold: f32::INFINITY,
            next: at as u32,
        }
    }

    fn is_leaf(self) -> bool {
        self.threshold == f32::INFINITY
    }
}

#[derive(Clone, Debug)]
pub struct Rules {
    /// The roots come first.
    nodes: Vec<Node>,
    /// For each node, how many leaves come before it.
    cells: Vec<u32>,
}

/// A leaf that may yet be split, with the best split that was tried.
struct Bud {
    node: usize,
    depth: usize,
    /// Arm by arm.
    rows: Vec<u32>,
    gain: f32,
    input: usize,
    threshold: f32,
}

/// Twice the log likelihood that a coefficient would gain on rows with this slope and curvature.
fn fit([slope, curvature]: [f32; 2]) -> f32 {
    slope * slope / (curvature + TUNING.joint.ridge)
}

impl Bud {
    /// With the best split of some `tries`.
    fn new(
        node: usize,
        depth: usize,
        rows: Vec<u32>,
        sample: &Sample,
        tries: usize,
        rng: &mut Stream,
    ) -> Self {
        let splits = (0..tries).map(|_| Self::try_split(depth, &rows, sample, rng));
        let (gain, input, threshold) = splits
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap_or_default();
        Self {
            node,
            depth,
            rows,
            gain,
            input,
            threshold,
        }
    }

    /// A split's gain, its input and its threshold.
    fn try_split(
        depth: usize,
        rows: &[u32],
        sample: &Sample,
        rng: &mut Stream,
    ) -> (f32, usize, f32) {
        // Each input is tried at one threshold, between its values in two random rows.
        let mut any = |input: usize| sample.values(rows[rng.random_range(..rows.len())])[input];
        let thresholds: Vec<f32> = (0..sample.width())
            .map(|input| {
                let first = any(input);
                let other = (0..4).map(|_| any(input)).find(|&other| other != first);
                // A value that is rare here differs by 1 from the others.
                let other = other.unwrap_or(if first == 0.0 { 1.0 } else { 0.0 });
                first + (other - first) * 0.4
            })
            .collect();
        let width = sample.width();
        let (mut gains, mut above) = (vec![0.0; width], vec![0.0; width]);
        let (mut slopes, mut curvatures, mut all) = (gains.clone(), gains.clone(), 0.0);
        let arm = |row: &u32| sample.rows[*row as usize].arm;
        dispatch!(pgts_simd::level(), _ => for same in rows.chunk_by(|a, b| arm(a) == arm(b)) {
            let mut total = [0.0; 2];
            for &i in same {
                let row = sample.rows[i as usize];
                total = [total[0] + row.slope, total[1] + row.curvature];
                let sums = slopes.iter_mut().zip(&mut curvatures);
                for ((slope, curvature), (x, threshold)) in
                    sums.zip(sample.values(i).iter().zip(&thresholds))
                {
                    *slope += if x > threshold { row.slope } else { 0.0 };
                    *curvature += if x > threshold { row.curvature } else { 0.0 };
                }
            }
            all += total[1];
            let (whole, ridge) = (fit(total), TUNING.joint.ridge);
            for at in 0..width {
                let [slope, curvature] = [&mut slopes[at], &mut curvatures[at]].map(std::mem::take);
                gains[at] += slope * slope / (curvature + ridge)
                    + (total[0] - slope).powi(2) / ((total[1] - curvature).max(0.0) + ridge)
                    - whole;
                above[at] += curvature;
            }
        });
        let least = TUNING.joint.leaf_information.max(1e-3 * all);
        let tried = (0..width).filter(|&at| {
            depth < DEPTH
                && above[at].min(all - above[at]) >= least
                && rng.random_bool(TUNING.joint.tried)
        });
        let best = tried.max_by(|&a, &b| gains[a].total_cmp(&gains[b]));
        let input = best.unwrap_or_default();
        (best.map_or(0.0, |at| gains[at]), input, thresholds[input])
    }
}

impl Rules {
    fn new(nodes: Vec<Node>) -> Self {
        let before = |count: &mut u32, node: &Node| {
            Some(std::mem::replace(count, *count + u32::from(node.is_leaf())))
        };
        Self {
            cells: nodes.iter().scan(0, before).collect(),
            nodes,
        }
    }
}

impl Shape for Rules {
    const NAME: &str = "rules";
    const FAMILY: &Family = &Family {
        number: 10,
        mean_square: MeanSquare::About(0.004),
        ..family()
    };
    const READS_RESIDUALS: bool = true;

    /// Each tree splits its most promising leaf, until it has as many as the data can fill.
    fn grow(sample: &Sample, rows: &[u32], information: f64) -> Option<Self> {
        let leaves =
            ((information / TUNING.joint.rule_information) as usize).min(TUNING.joint.leaves);
        // Random thresholds smooth over few rows, but many rows can show just where an edge is.
        let tries = (1 + (information / TUNING.joint.try_information) as usize).min(MOST_TRIES);
        let mut nodes: Vec<Node> = (0..TREES).map(Node::leaf).collect();
        let rng = &mut stream(1, rows.len() as u64);
        for root in 0..TREES {
            let mut rows = rows.to_vec();
            rows.retain(|_| rng.random_bool(TUNING.joint.bagged));
            rows.sort_unstable();
            if rows.is_empty() {
                return None;
            }
            let mut buds = vec![Bud::new(root, 0, rows, sample, tries, rng)];
            while buds.len() < leaves {
                let best = (0..buds.len()).max_by(|&a, &b| buds[a].gain.total_cmp(&buds[b].gain));
                let Some(best) = best.filter(|&at| buds[at].gain > TUNING.joint.least_gain) else {
                    break;
                };
                let bud = buds.swap_remove(best);
                nodes[bud.node] = Node {
                    input: bud.input as u8,
                    threshold: bud.threshold,
                    next: nodes.len() as u32,
                };
                let is_above = |row: &u32| sample.values(*row)[bud.input] > bud.threshold;
                let (above, below) = bud.rows.iter().copied().partition(is_above);
                for rows in [below, above] {
                    buds.push(Bud::new(
                        nodes.len(),
                        bud.depth + 1,
                        rows,
                        sample,
                        tries,
                        rng,
                    ));
                    nodes.push(Node::leaf(nodes.len()));
                }
            }
        }
        (nodes.len() > 3 * TREES).then(|| Self::new(nodes))
    }

    fn cells(&self) -> usize {
        self.nodes.iter().filter(|node| node.is_leaf()).count()
    }

    fn locate(&self, point: &Point, cells: &mut Vec<Entry>) {
        let mut places: [usize; TREES] = std::array::from_fn(|root| root);
        // All trees step together, with no branch to mispredict.
        for _ in 0..DEPTH {
            for at in &mut places {
                let node = self.nodes[*at];
                *at = node.next as usize
                    + usize::from(point[usize::from(node.input)] > node.threshold);
            }
        }
        cells.extend(places.map(|at| Entry::new(self.cells[at], (TREES as f32).sqrt().recip())));
    }

    fn labels(&self, inputs: &Inputs, vocabulary: &Vocabulary) -> Vec<String> {
        let (mut paths, mut labels) = (vec![Vec::new(); self.nodes.len()], Vec::new());
        for (at, node) in self.nodes.iter().enumerate() {
            let path: Vec<String> = std::mem::take(&mut paths[at]);
            if node.is_leaf() {
                labels.push(format!("rule {}: {}", labels.len() + 1, path.join(" and ")));
                continue;
            }
            for (child, is_above) in (node.next as usize..).zip([false, true]) {
                let condition =
                    inputs.condition(node.input.into(), node.threshold, is_above, vocabulary);
                paths[child] = [&path[..], &[condition]].concat();
            }
        }
        labels
    }

    fn store(&self, form: &mut form::Joint) {
        form.nodes = self.nodes.store();
    }

    fn restore(form: &mut form::Joint) -> Result<Self> {
        let nodes: Vec<Node> = Stored::restore(std::mem::take(&mut form.nodes))?;
        let is_valid = |(at, node): (usize, &Node)| match node.is_leaf() {
            true => node.next as usize == at,
            false => node.next as usize + 1 < nodes.len(),
        };
        // If the last node is a leaf, every node has a cell.
        ensure!(
            nodes.len() >= TREES
                && nodes.iter().enumerate().all(is_valid)
                && nodes.last().is_some_and(|node| node.is_leaf()),
            Invalid,
            "a rule's conditions are not valid"
        );
        Ok(Self::new(nodes))
    }
}
