//! What does not depend on the evidence at each site: searches, the variability of scores, hidden
//! chains and permutation tests.
//!
//! A pairwise fit's parameters come in one order: the logarithm of each class's mean, xi, and then either the
//! correlation at each lag or the parameters of a [`Family`].

mod arrow;
mod autocorrelation;
mod chain;
mod family;
mod lbfgs;
mod newton;
pub(crate) mod normal;
mod objective;
mod permutation;
mod series;
mod truncated;
mod variability;
mod windows;

pub use arrow::{Arrow, Evaluation};
pub use autocorrelation::Autocorrelation;
pub(crate) use chain::{Chain, Observations, lines};
pub use family::{Family, Moments};
pub(crate) use lbfgs::{Slope, lbfgs};
pub use newton::{Optimum, newton};
pub use objective::Objective;
pub(crate) use permutation::{Exchangeable, Null};
pub use series::{MOST_BLOCKS, ScoreSeries, block_width};
pub(crate) use truncated::Truncated;
pub use variability::Variability;
pub use windows::{WindowFits, WindowModel};
