//! Rate profiles as sums of cosines or wavelets (Morozov et al. 2000).
//!
//! [`Curves`] give each site's log-likelihood at any rate, with the tree's lengths held. [`solve`]
//! fits the coefficients of some functions of a [`Basis`], and [`walk`] and [`jump`] sample them.

mod basis;
mod curves;
mod envelope;
mod harmonics;
mod samplers;
mod solver;
mod structure;

pub use basis::{Basis, Function};
pub use curves::Curves;
pub use samplers::{Jumps, jump, walk};
pub use solver::{CAP, Link, Solution, solve};
pub use structure::{replicate_regions, structure};
