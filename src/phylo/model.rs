//! Substitution models, and which of their parameters a fit may move.

use serde::{Deserialize, Serialize};

use super::{Patterns, Spectrum, gamma_rates};

/// The least frequency that is counted or fitted. A state of frequency 0 could never be reached.
const RAREST: f64 = 1e-6;
/// How far a fitted exchangeability or frequency may be from that of its reference.
const WIDEST_RATIO: f64 = 1e4;
const ALPHA_RANGE: [f64; 2] = [0.01, 1e4];

/// How the exchangeabilities follow from a model's values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exchange {
    /// The values are the upper triangle. A fit holds the last.
    Each,
    /// Kappa: both transitions against the transversions.
    Hky,
    /// A to G, and C to T.
    Tn93,
    /// The expected ratio of transitions to transversions, as in PHYLIP.
    F84,
}

/// Where the frequencies of the states come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Frequencies {
    /// They are known.
    Given,
    /// They are counted in the alignment.
    Counted,
    /// They are fitted.
    Fitted,
}

/// A discrete gamma. With one category, rates are equal.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Gamma {
    /// The number of categories.
    pub categories: usize,
    /// The shape.
    pub alpha: f64,
    /// Whether a fit moves the shape.
    pub fitted: bool,
}

/// A model, with values for all its parameters. Those that are fitted start from them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// What `values` mean.
    pub exchange: Exchange,
    /// The parameters of the exchangeabilities.
    pub values: Vec<f64>,
    /// Whether a fit moves them.
    pub fitted: bool,
    /// The share of each state.
    pub frequencies: Vec<f64>,
    /// Where those come from.
    pub source: Frequencies,
    /// How rates vary between sites.
    pub gamma: Gamma,
}

/// What the kernels need of a model.
#[derive(Debug, Clone)]
pub struct Process {
    /// The rate matrix.
    pub spectrum: Spectrum,
    /// The rate of each category. They are equally likely.
    pub rates: Vec<f64>,
}

/// A parameter in the coordinate that a fit moves it in.
#[derive(Debug, Clone, Copy)]
pub(super) struct Coordinate {
    pub value: f64,
    pub bounds: [f64; 2],
    /// The change that multiplies the parameter by about e.
    pub unit: f64,
}

impl Coordinate {
    /// The step, in units, for second differences.
    pub const STEP: f64 = 2e-3;

    pub fn step(&self) -> f64 {
        Self::STEP * self.unit
    }

    /// Whether there is room for a step either way.
    pub fn is_inside(&self) -> bool {
        (self.bounds[0] + self.step()..self.bounds[1] - self.step()).contains(&self.value)
    }
}

fn normalised(shares: &[f64]) -> Vec<f64> {
    let total: f64 = shares.iter().sum();
    shares.iter().map(|share| share / total).collect()
}

impl Model {
    /// The model with its frequencies counted, unless they are given.
    pub fn counted(&self, patterns: &Patterns) -> Self {
        let mut model = self.clone();
        if self.source != Frequencies::Given {
            let shares: Vec<f64> = patterns
                .frequencies()
                .iter()
                .map(|share| share.max(RAREST))
                .collect();
            model.frequencies = normalised(&shares);
        }
        model
    }

    fn exchangeabilities(&self) -> Vec<f64> {
        let values = &self.values;
        let [purines, pyrimidines] = match self.exchange {
            Exchange::Each => return values.clone(),
            Exchange::Hky => [values[0]; 2],
            Exchange::Tn93 => [values[0], values[1]],
            Exchange::F84 => {
                let [a, c, g, t] = [0, 1, 2, 3].map(|state| self.frequencies[state]);
                let excess = values[0] * (a + g) * (c + t) - a * g - c * t;
                let within = excess / (a * g / (a + g) + c * t / (c + t));
                [a + g, c + t].map(|share| (1.0 + within / share).max(1.0 / WIDEST_RATIO))
            }
        };
        vec![1.0, purines, 1.0, 1.0, pyrimidines, 1.0]
    }

    /// The rate matrix.
    pub fn spectrum(&self) -> Spectrum {
        Spectrum::new(&self.exchangeabilities(), &self.frequencies)
    }

    /// The rate matrix and the rates.
    pub fn process(&self) -> Process {
        Process {
            spectrum: self.spectrum(),
            rates: gamma_rates(self.gamma.alpha, self.gamma.categories),
        }
    }

    /// As [`Self::process`], taking from that of another model whatever is the same.
    pub(super) fn process_near(&self, other: &Self, known: &Process) -> Process {
        let same = self.values == other.values && self.frequencies == other.frequencies;
        Process {
            spectrum: if same {
                known.spectrum.clone()
            } else {
                self.spectrum()
            },
            rates: match self.gamma == other.gamma {
                true => known.rates.clone(),
                false => gamma_rates(self.gamma.alpha, self.gamma.categories),
            },
        }
    }

    /// The numbers of values and of frequencies that a fit moves.
    fn moving(&self) -> [usize; 2] {
        let values = self.values.len() - usize::from(self.exchange == Exchange::Each);
        [
            if self.fitted { values } else { 0 },
            if self.source == Frequencies::Fitted {
                self.frequencies.len() - 1
            } else {
                0
            },
        ]
    }

    /// The logarithms of values and of ratios of frequencies, and then the root of 1 / alpha, in
    /// which equal rates are a finite way off.
    pub(super) fn coordinates(&self) -> Vec<Coordinate> {
        let [values, frequencies] = self.moving();
        let ratios = self.frequencies[..frequencies]
            .iter()
            .map(|share| share / self.frequencies[frequencies]);
        let bounds = [-WIDEST_RATIO.ln(), WIDEST_RATIO.ln()];
        let logarithms = self.values[..values].iter().copied().chain(ratios);
        let root = self.gamma.alpha.sqrt().recip();
        let shape = self.gamma.fitted.then(|| Coordinate {
            value: root,
            bounds: [ALPHA_RANGE[1].sqrt().recip(), ALPHA_RANGE[0].sqrt().recip()],
            unit: root,
        });
        logarithms
            .map(|ratio| Coordinate {
                value: ratio.ln(),
                bounds,
                unit: 1.0,
            })
            .chain(shape)
            .collect()
    }

    /// The model at other coordinates.
    pub(super) fn at(&self, coordinates: &[f64]) -> Self {
        let mut model = self.clone();
        let [values, frequencies] = self.moving();
        for (value, logarithm) in model.values.iter_mut().zip(&coordinates[..values]) {
            *value = logarithm.exp();
        }
        if frequencies > 0 {
            let ratios = coordinates[values..][..frequencies]
                .iter()
                .map(|logarithm| logarithm.exp());
            model.frequencies = normalised(&ratios.chain([1.0]).collect::<Vec<_>>());
        }
        if let Some(root) = coordinates.get(values + frequencies) {
            model.gamma.alpha = root.powi(-2);
        }
        model
    }
}
