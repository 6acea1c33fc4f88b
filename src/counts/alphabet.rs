//! One integer code for everything that the model knows about a site.
//!
//! Sites of one class and exposure form a stratum. With S strata a site's code is
//! `1 + count * S + stratum`, and 0 is a position with no observed site.

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::rows::{aligned, with_counts};
use super::{Classes, MAX_COUNT, Positions, Rows};
use crate::{Compute, Error, Result};

pub(super) const MISSING: u32 = 0;

/// Exposures are kept exactly while that leaves at most this many combinations to evaluate.
const EXACT_PAIRS: u64 = 1 << 20;
/// The most exact exposures that a survey remembers.
const EXACT_LEVELS: usize = 1 << 16;
/// Dropping this many bits of a double leaves 1,024 steps for each doubling.
const FINEST_ROUNDING: u32 = 42;
/// And this many leaves 8.
const COARSEST_ROUNDING: u32 = 49;
const RECENT: usize = 128;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Stratum {
    pub class: u8,
    pub exposure: f64,
}

/// A class, and the leading bits of an exposure.
type Level = (u8, u64);

/// The sites at a level. Doubles are summed as their bits, which within one doubling are linear in
/// their value: the mean is then exact, in whatever order the rows came.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Members {
    sites: u64,
    bits: u128,
}

/// A first look at the exposures, from which an [`Alphabet`] is made.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ExposureSurvey {
    levels: FxHashMap<Level, Members>,
    dropped_bits: u32,
    sites: u64,
    total_count: u64,
    largest_count: u64,
}

impl ExposureSurvey {
    /// Takes in a batch. Without exposures, each is 1.
    pub fn add(&mut self, compute: &Compute, rows: &Rows) -> Result<()> {
        rows.check()?;
        // A short first round finds whether there are too many exposures to keep exactly.
        let first = rows.len().min(EXACT_LEVELS + (1 << 12));
        let rounds = aligned(first..rows.len(), 0, 1 << 19).map(|(_, round)| round);
        for round in std::iter::once(0..first).chain(rounds) {
            let pieces = compute.map(aligned(round, 0, 1 << 16), |(_, piece)| {
                Self::of(rows, piece, self.dropped_bits)
            });
            for piece in pieces {
                self.merge(piece?);
            }
        }
        Ok(())
    }

    pub(super) fn of(rows: &Rows, piece: Range<usize>, dropped_bits: u32) -> Result<Self> {
        let mut survey = Self {
            dropped_bits,
            sites: piece.len() as u64,
            ..Self::default()
        };
        survey.levels.reserve(piece.len().min(2048));
        for row in piece {
            let exposure = rows.exposures.map_or(1.0, |exposures| exposures[row]);
            #[allow(clippy::useless_conversion)]
            let count = with_counts!(rows.counts, counts => u64::from(counts[row]));
            if !(exposure > 0.0 && exposure.is_finite()) || count > u64::from(MAX_COUNT) {
                return Err(Error::Rows("a count or an exposure out of range"));
            }
            let level = (rows.class(row), exposure.to_bits() >> dropped_bits);
            let members = survey.levels.entry(level).or_default();
            members.sites += 1;
            members.bits += u128::from(exposure.to_bits());
            survey.total_count += count;
            survey.largest_count = survey.largest_count.max(count);
        }
        Ok(survey)
    }

    /// Takes in the survey of other rows.
    pub fn merge(&mut self, other: Self) {
        self.round(other.dropped_bits);
        if self.levels.is_empty() && self.dropped_bits == other.dropped_bits {
            self.levels = other.levels;
        } else {
            self.absorb(other.levels, other.dropped_bits);
        }
        self.sites += other.sites;
        self.total_count += other.total_count;
        self.largest_count = self.largest_count.max(other.largest_count);
        if self.levels.len() > EXACT_LEVELS {
            self.round(FINEST_ROUNDING);
        }
    }

    fn absorb(&mut self, levels: FxHashMap<Level, Members>, dropped_bits: u32) {
        for ((class, bits), more) in levels {
            let level = (class, bits >> (self.dropped_bits - dropped_bits));
            let members = self.levels.entry(level).or_default();
            members.sites += more.sites;
            members.bits += more.bits;
        }
    }

    fn round(&mut self, dropped_bits: u32) {
        if dropped_bits > self.dropped_bits {
            let before = std::mem::replace(&mut self.dropped_bits, dropped_bits);
            let levels = std::mem::take(&mut self.levels);
            self.absorb(levels, before);
        }
    }
}

/// The meaning of each code.
#[derive(Clone, Serialize, Deserialize)]
pub struct Alphabet {
    classes: usize,
    strata: Vec<Stratum>,
    /// The stratum at each level of exposure; empty when strata are just classes.
    index: FxHashMap<Level, u32>,
    dropped_bits: u32,
}

impl Alphabet {
    /// For sites that all have exposure 1.
    pub fn of_classes(classes: usize) -> Self {
        let strata = (0..=u8::MAX).take(classes).map(|class| Stratum {
            class,
            exposure: 1.0,
        });
        Self {
            classes,
            strata: strata.collect(),
            index: FxHashMap::default(),
            dropped_bits: 0,
        }
    }

    /// For sites with the surveyed exposures.
    ///
    /// Where there are too many to keep, close ones share their mean. The steps shrink with the
    /// root of the mean count, so that the variance this adds stays near a thousandth of Poisson's.
    pub fn of_exposures(classes: usize, mut survey: ExposureSurvey, lags: usize) -> Result<Self> {
        if survey
            .levels
            .keys()
            .any(|&(class, _)| usize::from(class) >= classes)
        {
            return Err(Error::Rows("an unknown class"));
        }
        if survey.levels.is_empty() {
            return Ok(Self::of_classes(classes));
        }
        let levels = survey.levels.len() as u64;
        if survey.sites.min(16 * levels * levels) * lags.max(1) as u64 > EXACT_PAIRS {
            let halvings = (survey.total_count / survey.sites)
                .max(1)
                .ilog2()
                .div_ceil(2);
            survey.round((COARSEST_ROUNDING - halvings).max(FINEST_ROUNDING));
        }
        while survey.levels.len() as u64 * (survey.largest_count + 1) >= u64::from(u32::MAX) {
            if survey.dropped_bits >= COARSEST_ROUNDING {
                return Err(Error::Invalid(
                    "there are too many site classes and exposures for counts this large".into(),
                ));
            }
            survey.round((survey.dropped_bits + 1).max(FINEST_ROUNDING));
        }
        let mut levels: Vec<_> = survey.levels.into_iter().collect();
        levels.sort_unstable_by_key(|&(level, _)| level);
        let strata = levels.iter().map(|&((class, _), members)| Stratum {
            class,
            exposure: f64::from_bits((members.bits / u128::from(members.sites)) as u64),
        });
        Ok(Self {
            classes,
            strata: strata.collect(),
            index: levels.iter().map(|&(level, _)| level).zip(0..).collect(),
            dropped_bits: survey.dropped_bits,
        })
    }

    /// One stratum for each doubling of exposure: quick to fit, and good for a start.
    pub(super) fn coarse(classes: usize, mut survey: ExposureSurvey) -> Result<Self> {
        survey.round(f64::MANTISSA_DIGITS - 1);
        Self::of_exposures(classes, survey, 0)
    }

    /// The number of site classes.
    pub fn classes(&self) -> usize {
        self.classes
    }

    pub(super) fn strata(&self) -> &[Stratum] {
        &self.strata
    }

    #[inline(always)]
    pub(super) fn code(&self, stratum: u32, count: u32) -> u32 {
        1 + count * self.strata.len() as u32 + stratum
    }

    /// The stratum and count of an observed site.
    #[inline(always)]
    pub(super) fn decode(&self, code: u32) -> (u32, u32) {
        match self.strata.len() as u32 {
            1 => (0, code - 1),
            strata => ((code - 1) % strata, (code - 1) / strata),
        }
    }

    /// Writes the code of each row of `piece`, and returns the largest.
    #[inline(always)]
    pub(super) fn encode(
        &self,
        rows: &Rows,
        piece: Range<usize>,
        codes: &mut [u32],
    ) -> Result<u32> {
        let strata = self.strata.len() as u32;
        let largest_count =
            with_counts!(rows.counts, counts => first_codes(&counts[piece.clone()], codes));
        if largest_count > MAX_COUNT.into()
            || (largest_count + 1) * u64::from(strata) >= u32::MAX.into()
        {
            return Err(Error::Rows("a count out of range"));
        }
        if strata == 1 {
            return Ok(largest_count as u32 + 1);
        }
        let widen = |code: &mut u32, stratum: u32| *code = (*code - 1) * strata + 1 + stratum;
        match (rows.exposures, rows.classes, rows.positions) {
            (Some(exposures), ..) => {
                // Rounded exposures take few levels, which are found sooner here than in the map.
                let mut recent = [((0, u64::MAX), 0); RECENT];
                for (code, row) in codes.iter_mut().zip(piece) {
                    let level = (
                        rows.class(row),
                        exposures[row].to_bits() >> self.dropped_bits,
                    );
                    let known =
                        &mut recent[(level.1 as usize + 23 * usize::from(level.0)) % RECENT];
                    if known.0 != level {
                        let stratum = self.index.get(&level);
                        *known = (
                            level,
                            *stratum.ok_or(Error::Rows("an exposure that was not surveyed"))?,
                        );
                    }
                    widen(code, known.1);
                }
            }
            (None, Classes::Given(classes), _) => {
                let classes = &classes[piece];
                if u32::from(classes.iter().copied().max().unwrap_or(0)) >= strata {
                    return Err(Error::Rows("an unknown class"));
                }
                for (code, &class) in codes.iter_mut().zip(classes) {
                    widen(code, u32::from(class));
                }
            }
            (None, Classes::Codon, Positions::Consecutive) if strata == 3 => {
                let first = u32::from(rows.class(piece.start));
                let cycle: [u32; 48] = std::array::from_fn(|offset| (first + offset as u32) % 3);
                for codes in codes.chunks_mut(cycle.len()) {
                    for (code, &class) in codes.iter_mut().zip(&cycle) {
                        widen(code, class);
                    }
                }
            }
            (None, ..) => {
                for (code, row) in codes.iter_mut().zip(piece) {
                    widen(code, u32::from(rows.class(row)) % strata);
                }
            }
        }
        Ok(codes.iter().copied().max().unwrap_or(MISSING))
    }
}

/// Writes the codes that the counts would have with one stratum, and returns the largest count.
#[inline(always)]
fn first_codes<T: Copy + Into<u64>>(counts: &[T], codes: &mut [u32]) -> u64 {
    // AVX2 has no maximum of 64 bits, and any bit above the first 32 is out of range anyway.
    let (mut largest, mut bits) = (0u32, 0);
    for (code, &count) in codes.iter_mut().zip(counts) {
        let count: u64 = count.into();
        (largest, bits) = (largest.max(count as u32), bits | count);
        *code = (count as u32).wrapping_add(1);
    }
    u64::from(largest) | bits >> 32 << 32
}
