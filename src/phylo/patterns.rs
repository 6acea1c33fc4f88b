//! The distinct columns of an alignment.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Alphabet;
use crate::simd::LANES;
use crate::{Error, Result};

/// An alignment as its users hold it.
#[derive(Clone, Copy)]
pub struct Letters<'a> {
    /// What the letters stand for.
    pub alphabet: Alphabet,
    /// One sequence after another.
    pub text: &'a [u8],
    /// The number of sequences.
    pub tips: usize,
}

impl<'a> Letters<'a> {
    /// The number of columns.
    pub fn sites(&self) -> usize {
        self.text.len() / self.tips
    }

    /// Some sites of one sequence.
    pub(crate) fn row(&self, tip: usize, sites: Range<usize>) -> &'a [u8] {
        &self.text[tip * self.sites()..][sites]
    }
}

/// Distinct columns in blocks of eight. The last block is filled up with gaps of no weight.
#[derive(Clone)]
pub struct Patterns {
    pub(crate) alphabet: Alphabet,
    pub(crate) tips: usize,
    /// For each block, the codes at each tip.
    codes: Vec<[u8; LANES]>,
    /// The number of sites that have each pattern.
    pub(crate) weights: Vec<[f64; LANES]>,
    /// A known multiplier of each pattern's rate; empty if there are none.
    pub(super) rates: Vec<[f64; LANES]>,
    /// The codes for several states that occur.
    pub(super) ambiguous: Vec<u8>,
    /// The pattern at each site.
    pub(crate) of_site: Vec<u32>,
}

impl Patterns {
    /// Sites share a pattern only if they also share a rate, where `rates` are given.
    pub fn new(letters: Letters<'_>, rates: Option<&[f64]>) -> Result<Self> {
        Self::within(letters, 0..letters.sites(), rates)
    }

    /// The same for a range of columns.
    pub(crate) fn within(
        letters: Letters<'_>,
        range: Range<usize>,
        rates: Option<&[f64]>,
    ) -> Result<Self> {
        const TILE: usize = 256;
        let (tips, sites, table) = (letters.tips, range.len(), letters.alphabet.codes());
        if sites > u32::MAX as usize || rates.is_some_and(|rates| rates.len() != sites) {
            return Err(Error::Invalid(
                "there must be one rate for each of at most 2^32 sites".into(),
            ));
        }
        let mut columns = vec![0; tips * sites];
        for (tile, start) in columns
            .chunks_mut(TILE * tips)
            .zip(range.clone().step_by(TILE))
        {
            for tip in 0..tips {
                let row = letters.row(tip, start..range.end.min(start + TILE));
                for (column, &letter) in tile.chunks_exact_mut(tips).zip(row) {
                    column[tip] = table[usize::from(letter)];
                }
            }
        }
        let mut patterns = Self::empty(letters.alphabet, tips);
        let mut seen = FxHashMap::default();
        let mut occurring = 0u32;
        for (site, column) in columns.chunks_exact(tips).enumerate() {
            let (rate, next) = (rates.map(|rates| rates[site]), seen.len() as u32);
            let pattern = *seen
                .entry((column, rate.map_or(0, f64::to_bits)))
                .or_insert(next);
            if pattern == next {
                occurring |= column.iter().fold(0, |codes, code| codes | 1 << code);
                patterns.append(next, column.iter().copied(), rate);
            }
            patterns.add_site(pattern);
        }
        let states = letters.alphabet.states() as u8;
        let several =
            (states..letters.alphabet.missing()).filter(|code| occurring >> code & 1 == 1);
        patterns.ambiguous = several.collect();
        Ok(patterns)
    }

    fn empty(alphabet: Alphabet, tips: usize) -> Self {
        Self {
            alphabet,
            tips,
            codes: Vec::new(),
            weights: Vec::new(),
            rates: Vec::new(),
            ambiguous: Vec::new(),
            of_site: Vec::new(),
        }
    }

    fn append(&mut self, pattern: u32, column: impl Iterator<Item = u8>, rate: Option<f64>) {
        let (block, lane) = (pattern as usize / LANES, pattern as usize % LANES);
        if lane == 0 {
            self.codes
                .resize((block + 1) * self.tips, [self.alphabet.missing(); LANES]);
            self.weights.push([0.0; LANES]);
            self.rates.extend(rate.map(|_| [1.0; LANES]));
        }
        for (codes, code) in self.codes[block * self.tips..].iter_mut().zip(column) {
            codes[lane] = code;
        }
        if let Some(rate) = rate {
            self.rates[block][lane] = rate;
        }
    }

    fn add_site(&mut self, pattern: u32) {
        self.weights.as_flattened_mut()[pattern as usize] += 1.0;
        self.of_site.push(pattern);
    }

    /// The patterns of some of the sites.
    pub(crate) fn of_sites(&self, sites: impl Iterator<Item = usize>) -> Self {
        let mut some = Self::empty(self.alphabet, self.tips);
        some.ambiguous.clone_from(&self.ambiguous);
        let mut seen = FxHashMap::default();
        for old in sites.map(|site| self.of_site[site] as usize) {
            let next = seen.len() as u32;
            let pattern = *seen.entry(old).or_insert(next);
            if pattern == next {
                some.append(
                    next,
                    self.column(old),
                    self.rates.as_flattened().get(old).copied(),
                );
            }
            some.add_site(pattern);
        }
        some
    }

    /// The number of sites.
    pub fn sites(&self) -> usize {
        self.of_site.len()
    }

    pub(crate) fn blocks(&self) -> usize {
        self.weights.len()
    }

    /// The codes of a block, at each tip.
    #[inline(always)]
    pub(super) fn block(&self, block: usize) -> &[[u8; LANES]] {
        &self.codes[block * self.tips..][..self.tips]
    }

    /// The code at each tip.
    pub(crate) fn column(&self, pattern: usize) -> impl Iterator<Item = u8> {
        self.block(pattern / LANES)
            .iter()
            .map(move |codes| codes[pattern % LANES])
    }

    /// The sites at which each tip has a letter, and those at which two or more have.
    pub fn coverage(&self) -> (Vec<f64>, f64) {
        let (mut present, mut shared, missing) =
            (vec![0.0; self.tips], 0.0, self.alphabet.missing());
        for (block, weights) in self.weights.iter().enumerate() {
            let mut letters = [0u32; LANES];
            for (sites, codes) in present.iter_mut().zip(self.block(block)) {
                let mut own = 0;
                for lane in 0..LANES {
                    letters[lane] += u32::from(codes[lane] != missing);
                    own += if codes[lane] != missing {
                        weights[lane] as u32
                    } else {
                        0
                    };
                }
                *sites += f64::from(own);
            }
            shared += (0..LANES)
                .filter(|&lane| letters[lane] > 1)
                .map(|lane| weights[lane])
                .sum::<f64>();
        }
        (present, shared)
    }

    /// The share of each state. An ambiguous letter is divided as the states themselves are.
    pub fn frequencies(&self) -> Vec<f64> {
        let mut counts = [[0.0; LANES]; 32];
        for (block, weights) in self.weights.iter().enumerate() {
            for codes in self.block(block) {
                for lane in 0..LANES {
                    counts[usize::from(codes[lane] & 31)][lane] += weights[lane];
                }
            }
        }
        let counts = counts.map(|lanes| lanes.iter().sum::<f64>());
        let states = self.alphabet.states();
        let mut shares = vec![1.0; states];
        for _ in 0..if self.ambiguous.is_empty() { 1 } else { 20 } {
            let mut totals: Vec<f64> = counts[..states].iter().map(|count| count + 1e-12).collect();
            for &code in &self.ambiguous {
                let allowed = self.alphabet.states_of(code);
                let each = counts[usize::from(code)]
                    / allowed.clone().map(|state| shares[state]).sum::<f64>();
                allowed.for_each(|state| totals[state] += each * shares[state]);
            }
            let total: f64 = totals.iter().sum();
            shares = totals.iter().map(|count| count / total).collect();
        }
        shares
    }
}
