//! Where in the files each stretch of the reference lies.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::blocks::Place;
use super::species::Species;
use super::text::Source;

/// A chromosome of the reference.
#[derive(Clone, Serialize, Deserialize)]
pub struct Chrom {
    /// Its name, without the species.
    pub name: String,
    /// Its `srcSize`.
    pub size: u64,
}

/// The positions under some blocks, which are added in the order of their starts.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Coverage {
    pub end: u64,
    pub sites: u64,
    /// The positions under more than one block, and where the last of them ends.
    pub repeated: u64,
    repeated_end: u64,
}

impl Coverage {
    pub fn add(&mut self, block: &Range<u64>) {
        let overlap_end = block.end.min(self.end);
        self.repeated += overlap_end.saturating_sub(block.start.max(self.repeated_end));
        self.repeated_end = self.repeated_end.max(overlap_end);
        self.sites += block.end.saturating_sub(block.start.max(self.end));
        self.end = self.end.max(block.end);
    }
}

/// Blocks that follow each other in a file, on one chromosome and in the order of their starts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Span {
    pub chrom: usize,
    pub start: u64,
    pub file: usize,
    pub place: Place,
    pub end_offset: u64,
}

/// Spans whose part of the reference no other span reaches into: one, in a sorted file.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stretch {
    pub spans: Range<usize>,
    pub coverage: Coverage,
}

/// What a survey has found, and what every share of it needs.
#[derive(Serialize, Deserialize)]
pub(super) struct Catalogue {
    pub sources: Vec<Source>,
    pub species: Species,
    pub reference: usize,
}

/// All that is needed to read a stream of columns, or a share of one. It is never empty.
#[derive(Serialize, Deserialize)]
pub struct Index {
    pub(super) catalogue: Arc<Catalogue>,
    pub(super) chroms: Vec<Chrom>,
    /// In the order of the stream.
    pub(super) spans: Vec<Span>,
    pub(super) stretches: Vec<Stretch>,
}

impl Index {
    /// The number of columns.
    pub fn sites(&self) -> u64 {
        self.stretches
            .iter()
            .map(|stretch| stretch.coverage.sites)
            .sum()
    }

    /// The chromosome and 1-based position of the first column.
    pub fn first(&self) -> (&str, u64) {
        (&self.chroms[0].name, self.spans[0].start + 1)
    }

    /// The same of the last column.
    pub fn last(&self) -> (&str, u64) {
        let end = self.stretches[self.stretches.len() - 1].coverage.end;
        (&self.chroms[self.chroms.len() - 1].name, end)
    }

    /// In the order of the stream.
    pub fn chroms(&self) -> &[Chrom] {
        &self.chroms
    }

    /// Consecutive pieces of about so many columns. No gzipped file is in two of them.
    pub fn shares(&self, sites: u64) -> Vec<Self> {
        let sources = &self.catalogue.sources;
        let mut gzip_ends = vec![0; sources.len()];
        for (index, span) in self.spans.iter().enumerate() {
            if sources[span.file].gzipped {
                gzip_ends[span.file] = index + 1;
            }
        }
        let mut shares = Vec::new();
        let (mut first, mut held, mut uncut_until) = (0, 0, 0);
        for (index, stretch) in self.stretches.iter().enumerate() {
            held += stretch.coverage.sites;
            for span in &self.spans[stretch.spans.clone()] {
                uncut_until = uncut_until.max(gzip_ends[span.file]);
            }
            let next = self.stretches.get(index + 1);
            let full = next.is_none_or(|next| held + next.coverage.sites / 2 >= sites);
            if full && stretch.spans.end >= uncut_until {
                shares.push(self.share(&self.stretches[first..=index]));
                (first, held) = (index + 1, 0);
            }
        }
        shares
    }

    fn share(&self, stretches: &[Stretch]) -> Self {
        let skipped = stretches[0].spans.start;
        let spans = &self.spans[skipped..stretches[stretches.len() - 1].spans.end];
        let chroms = spans[0].chrom..spans[spans.len() - 1].chrom + 1;
        let span = |span: &Span| Span {
            chrom: span.chrom - chroms.start,
            ..*span
        };
        let stretch = |stretch: &Stretch| Stretch {
            spans: stretch.spans.start - skipped..stretch.spans.end - skipped,
            coverage: stretch.coverage,
        };
        Self {
            catalogue: self.catalogue.clone(),
            chroms: self.chroms[chroms.clone()].to_vec(),
            spans: spans.iter().map(span).collect(),
            stretches: stretches.iter().map(stretch).collect(),
        }
    }
}
