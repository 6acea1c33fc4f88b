//! The kernels of ratescape: everything whose cost grows with the number of sites.
//!
//! - [`counts`] turns per-site counts into tables of pairs, and evaluates their likelihood.
//! - [`inference`] holds what does not depend on the kind of evidence: searches, correlation
//!   families, the variability of scores, hidden chains and permutation tests.
//! - [`phylo`] holds the likelihood of an alignment on a tree, the search for trees, and parsimony.
//! - [`profiles`] fits rates as sums of cosines or wavelets.
//! - [`simulate`] draws correlated rates, counts and sequences.
//! - [`columns`] estimates how rates vary from the likelihoods of an alignment's columns.
//! - [`maf`] reads genome alignments as columns along a reference.
//! - [`Compute`] chooses the threads and the vector instructions. Neither changes a result.

#[macro_use]
mod simd;

pub mod columns;
mod compute;
pub mod counts;
mod error;
pub mod inference;
pub mod maf;
pub mod phylo;
pub mod profiles;
#[cfg(feature = "python")]
mod python;
pub mod simulate;
mod slices;

pub use compute::Compute;
pub use error::{Error, Result};
pub use simd::Kernel;
