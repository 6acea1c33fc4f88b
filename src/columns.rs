//! Rates from the columns of an alignment.
//!
//! A [`Tabulator`] gives the likelihood of each distinct column at each rate, and everything else
//! reads that table. The gamma's mean and variance are fitted first ([`fit_margins`]). A
//! [`PairPass`] then sums what the pairs at each lag say of their correlation, which leaves a
//! [`ColumnModel`] of a fixed size. A [`Smoother`] gives the rate of each site, and a
//! [`Shape`] says whether the rates follow another law.

mod bins;
mod chebyshev;
mod coupling;
mod law;
mod margins;
mod model;
mod moments;
mod pairs;
mod regions;
mod shape;
mod smoother;
mod table;
mod windows;

use std::ops::Range;

pub use bins::Sites;
pub use margins::{MarginPass, fit_margins};
pub use model::ColumnModel;
pub use pairs::PairPass;
pub(crate) use regions::{LEAST_SPREAD, Windows};
pub use regions::{Region, rate_regions};
pub use shape::Shape;
pub use smoother::{SiteRates, Smoother};
pub use table::Tabulator;
pub(crate) use table::{TAPS, Table};

use crate::phylo::Letters;
use crate::slices::add;

/// Observed sites of an alignment, in order.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    /// Their letters.
    pub letters: Letters<'a>,
    /// Rising. Chromosomes are further apart than any lag.
    pub positions: &'a [i64],
    /// The class of each.
    pub classes: &'a [u8],
    /// The fewest substitutions at each.
    pub counts: &'a [u32],
    /// The share of the tree that each is seen on.
    pub exposures: &'a [f64],
}

/// The sites that are tabulated together. More would share more patterns, but leave the cache.
const STRETCH: usize = 1 << 14;

impl Columns<'_> {
    /// For each class, the number of these sites in it, their total count and their total exposure.
    fn class_totals(&self, sites: Range<usize>, classes: usize) -> Vec<[f64; 3]> {
        let mut totals = vec![[0.0; 3]; classes];
        for site in sites {
            let terms = [1.0, f64::from(self.counts[site]), self.exposures[site]];
            add(&mut totals[usize::from(self.classes[site])], &terms);
        }
        totals
    }
}
