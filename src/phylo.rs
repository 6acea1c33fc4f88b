//! Alignments on trees.
//!
//! [`Letters`] are compressed to [`Patterns`], eight of which fill the lanes of a vector. A
//! [`Likelihood`] carries each eight through the whole [`Tree`] and back, so its memory does not
//! grow with the alignment. [`fit`] optimises lengths and a [`Model`], and [`search`] the topology.

/// As `dispatch!`, for a kernel that is also generic over the number of states.
macro_rules! by_states {
    ($compute:expr, $alphabet:expr, $kernel:ident $arguments:tt) => {
        match $alphabet {
            $crate::phylo::Alphabet::Dna => dispatch!($compute, $kernel[4] $arguments),
            $crate::phylo::Alphabet::Protein => dispatch!($compute, $kernel[20] $arguments),
        }
    };
}

mod alphabet;
mod bootstrap;
mod curvature;
mod exchanges;
mod fit;
mod gamma;
mod hmm;
mod likelihood;
mod model;
mod parsimony;
mod patterns;
mod pruning;
mod sandwich;
mod search;
mod spectrum;
#[cfg(test)]
mod tests;
mod text;
mod transitions;
mod tree;

pub use alphabet::Alphabet;
pub use bootstrap::{Bootstrap, Replicate};
pub use fit::{ROUGH, TreeFit, fit, refine, sketch};
pub use gamma::gamma_rates;
pub use hmm::{ChainFit, ChainKind, fit_chain};
pub use likelihood::Likelihood;
pub use model::{Exchange, Frequencies, Gamma, Model, Process};
pub use parsimony::count_substitutions;
pub use patterns::{Letters, Patterns};
pub use sandwich::{gradient, information, variability};
pub use search::search;
pub use spectrum::Spectrum;
pub use text::joined_letters;
pub use tree::{LONGEST, SHORTEST, Tree};
