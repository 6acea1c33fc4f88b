//! Correlated gamma rates, and counts drawn from them.
//!
//! Each run of sites has a random stream of its own, so a seed gives the same draws on any number
//! of threads, and a longer simulation starts with the shorter one.

mod counts;
mod rates;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

pub use counts::fill_counts;
pub use rates::{Component, RateSimulator};

/// The sites that share a stream.
pub const RUN: usize = 1 << 14;

/// The stream for one run of one kind of draw.
fn stream(seed: u64, kind: u64, run: u64) -> ChaCha8Rng {
    let mut generator = ChaCha8Rng::seed_from_u64(seed);
    generator.set_stream(kind << 44 | run);
    generator
}
