//! The joint law of two rates, and what the pairs of some sites say of its correlation.

use super::chebyshev::{CORRELATIONS, NODES};
use super::law::Law;
use super::margins::SILENT;
use super::table::{Curves, Tabulator};
use crate::simd::{LANES, Line, Simd};

/// No pair counts as less likely than this times its likelihood under independence. Far below it,
/// the sum over modes is all rounding error.
const LEAST_RATIO: f64 = 1e-6;
/// A mode whose logarithm has fallen by this much is left out.
const FADED: f64 = 20.0;
const VECTORS: usize = NODES / LANES;
/// So many pairs of one site share each load of the modes. It is the default lags of a scan.
const TOGETHER: usize = 5;

/// The modes of the joint law, as the kernels use them.
#[derive(Clone)]
pub(super) struct Coupling {
    law: Law,
    pub ln_means: Vec<f64>,
    /// For each four modes, their functions at each node. The last four are filled up with zeros.
    functions: Vec<[f64; 4]>,
    /// For each mode, the slowest first, what it is multiplied by at each correlation.
    decays: Vec<[Line; VECTORS]>,
    /// For each vector of correlations, the number of modes that have not faded.
    lasting: [usize; VECTORS],
}

/// Consecutive observed sites.
pub(super) struct Neighbours<'a> {
    pub curves: &'a Curves,
    pub positions: &'a [i64],
    /// For each, how many of those just before it make a pair with it.
    pub partners: &'a [u16],
}

impl Coupling {
    #[inline(always)]
    pub fn new<V: Simd>(law: Law, ln_means: &[f64]) -> Self {
        let (mut modes, nodes) = (law.modes(), law.rates.len());
        let count = modes.values.len().next_multiple_of(4);
        modes.values.resize(count, f64::MAX.sqrt());
        modes.functions.resize(count * nodes, 0.0);
        let functions = modes.functions.chunks_exact(4 * nodes).flat_map(|four| {
            (0..nodes).map(move |node| std::array::from_fn(|mode| four[mode * nodes + node]))
        });
        let logarithms = CORRELATIONS.map(libm::log);
        let logarithms = logarithms.as_chunks::<LANES>().0;
        let mut decays = vec![[Line::default(); VECTORS]; count];
        for (decays, &value) in decays.iter_mut().zip(&modes.values) {
            for (decay, &logarithms) in decays.iter_mut().zip(logarithms) {
                // Subnormal numbers are slow.
                decay.0 = (V::load(logarithms) * value)
                    .max(V::splat(-100.0))
                    .exp()
                    .store();
            }
        }
        Self {
            functions: functions.collect(),
            lasting: std::array::from_fn(|vector| {
                (modes.values).partition_point(|value| value * logarithms[vector][0] > -FADED)
            }),
            ln_means: ln_means.to_vec(),
            law,
            decays,
        }
    }

    /// For each lane of the `wanted` blocks, the posterior mean of each mode's function.
    #[inline(always)]
    fn means<V: Simd>(&self, tabulator: &Tabulator, curves: &Curves, wanted: &[bool]) -> Vec<f64> {
        let (nodes, modes) = (self.law.rates.len(), self.decays.len());
        let mut likelihoods = vec![V::zero(); nodes];
        let mut means = vec![0.0; curves.weights.len() * LANES * modes];
        let classes = curves.classes.iter().zip(&self.ln_means);
        for (blocks, &ln_mean) in classes.filter(|(_, ln_mean)| **ln_mean > SILENT) {
            let stencils = self.law.stencils(tabulator, ln_mean);
            for block in blocks.clone().filter(|&block| wanted[block]) {
                curves.likelihoods(block, &stencils, &mut likelihoods);
                let mut total = V::zero();
                for (&likelihood, weights) in likelihoods.iter().zip(&self.law.weights) {
                    total = total + likelihood * weights[0];
                }
                let (inverse, means) = (
                    total.recip(),
                    &mut means[block * LANES * modes..][..LANES * modes],
                );
                for (functions, first) in self.functions.chunks_exact(nodes).zip((0..).step_by(4)) {
                    let mut sums = [V::zero(); 4];
                    for (&likelihood, functions) in likelihoods.iter().zip(functions) {
                        for mode in 0..4 {
                            sums[mode] = sums[mode] + likelihood * functions[mode];
                        }
                    }
                    let mut lanes = [[0.0; LANES]; 4];
                    for mode in 0..4 {
                        lanes[mode] = (sums[mode] * inverse).store();
                    }
                    for (lane, means) in means.chunks_exact_mut(modes).enumerate() {
                        means[first..first + 4].copy_from_slice(&lanes.map(|lanes| lanes[lane]));
                    }
                }
            }
        }
        means
    }

    /// Hands over the profiles of runs of the pairs that end at the `seconds`, with their lag and
    /// the group that both their sites give.
    #[inline(always)]
    pub fn profiles<V: Simd>(
        &self,
        tabulator: &Tabulator,
        sites: &Neighbours<'_>,
        (seconds, lags): (&[usize], usize),
        group: impl Fn(usize, usize) -> usize,
        mut take: impl FnMut(usize, usize, &[f64]),
    ) {
        let (lanes, modes) = (&sites.curves.of_site, self.decays.len());
        let (mut wanted, mut marked) = (vec![false; sites.curves.weights.len()], 0);
        for &site in seconds {
            for &lane in &lanes[marked.max(site - usize::from(sites.partners[site]))..=site] {
                wanted[lane as usize / LANES] = true;
            }
            marked = site + 1;
        }
        let means = self.means::<V>(tabulator, sites.curves, &wanted);
        // Ratios are multiplied up, a few at a time, so that they share one logarithm.
        let mut runs = vec![([V::splat(1.0); VECTORS], 0, 0); lags + 1];
        for &site in seconds {
            let (own, partners) = (lanes[site] as usize, usize::from(sites.partners[site]));
            for nearest in (1..partners + 1).step_by(TOGETHER) {
                let mut others = [&means[..modes]; TOGETHER];
                for (other, back) in others.iter_mut().zip(nearest..partners + 1) {
                    *other = &means[lanes[site - back] as usize * modes..][..modes];
                }
                let excesses = self.coupled::<V>(&means[own * modes..][..modes], others);
                for (excesses, back) in excesses.iter().zip(nearest..partners + 1) {
                    let lag = (sites.positions[site] - sites.positions[site - back]) as usize;
                    let ((product, count, current), wanted) =
                        (&mut runs[lag], group(site - back, site));
                    if *count == 16 || (*current != wanted && *count > 0) {
                        take(*current, lag, logarithms(product).as_flattened());
                        (*product, *count) = ([V::splat(1.0); VECTORS], 0);
                    }
                    (*count, *current) = (*count + 1, wanted);
                    for vector in 0..VECTORS {
                        let excess = excesses[vector].max(V::splat(-1.0));
                        product[vector] = product[vector] * (excess * (1.0 - LEAST_RATIO) + 1.0);
                    }
                }
            }
        }
        for (lag, (product, _, current)) in runs.iter().enumerate().skip(1) {
            take(*current, lag, logarithms(product).as_flattened());
        }
    }

    /// How much the likelihood of a site with each of some others exceeds that of independence.
    #[inline(always)]
    fn coupled<V: Simd>(
        &self,
        own: &[f64],
        others: [&[f64]; TOGETHER],
    ) -> [[V; VECTORS]; TOGETHER] {
        let mut sums = [[V::zero(); VECTORS]; TOGETHER];
        for vector in 0..VECTORS {
            let (modes, mut some) = (self.lasting[vector], [V::zero(); TOGETHER]);
            let (decays, own) = (&self.decays[..modes], &own[..modes]);
            assert!(others.iter().all(|other| other.len() >= modes));
            for mode in 0..modes {
                let shared = V::load(decays[mode][vector].0) * own[mode];
                for pair in 0..TOGETHER {
                    some[pair] = some[pair] + shared * others[pair][mode];
                }
            }
            for pair in 0..TOGETHER {
                sums[pair][vector] = some[pair];
            }
        }
        sums
    }
}

#[inline(always)]
fn logarithms<V: Simd>(values: &[V; VECTORS]) -> [[f64; LANES]; VECTORS] {
    let mut found = [[0.0; LANES]; VECTORS];
    for vector in 0..VECTORS {
        found[vector] = values[vector].ln().store();
    }
    found
}
