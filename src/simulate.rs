//! Correlated gamma rates, and counts and sequences drawn from them.
//!
//! Each run of sites has a random stream of its own, so a seed gives the same draws on any number
//! of threads, and a longer simulation of rates or counts starts with the shorter one.

mod alias;
mod counts;
mod gammas;
mod rates;
mod sequences;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

pub use counts::fill_counts;
pub use rates::{Component, RateSimulator};
pub use sequences::SequenceSimulator;

/// The sites that share a stream.
pub const RUN: usize = 1 << 14;

/// Kinds of draw. Counts are kind 0, and the terms of a rate process are numbered from 1.
const SEQUENCES: u64 = 1 << 19;
pub(crate) const REPLICATES: u64 = SEQUENCES + 1;
pub(crate) const PERMUTATIONS: u64 = SEQUENCES + 2;
pub(crate) const PROFILES: u64 = SEQUENCES + 3;

/// The stream for one run of one kind of draw.
pub(crate) fn stream(seed: u64, kind: u64, run: u64) -> ChaCha8Rng {
    let mut generator = ChaCha8Rng::seed_from_u64(seed);
    generator.set_stream(kind << 44 | run);
    generator
}
