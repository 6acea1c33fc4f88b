//! The posterior rate of each site, under a hidden Markov model with a nugget.
//!
//! A rate is the gamma quantile of x = sqrt(w) z + sqrt(1 - w) e, where z is a hidden chain with a
//! nearly normal law and e is independent from site to site. The posteriors under many chains,
//! shares w and shapes are averaged by their marginal likelihoods, so neighbours count for as much
//! as the data say they should.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use statrs::function::gamma::{gamma_lr, gamma_ur};

use super::STRETCH;
use super::bins::{Bands, Bins, Sites};
use crate::inference::{Chain, Observations, lines, normal};
use crate::simd::{LANES, Line, Simd};
use crate::{Compute, Result};

const STATES: usize = 21;
const WIDTH: usize = STATES.div_ceil(LANES);
/// Multiples of the fitted shape.
const OTHER_SHAPES: [f64; 4] = [0.5, 0.7, 1.4, 2.0];
/// They are not tried with a chain that is so far behind at that shape, and so far for each site.
const HOPELESS: [f64; 2] = [12.0, 0.002];
const SHARES: [f64; 6] = [0.2, 0.4, 0.6, 0.8, 0.93, 0.99];
const CORRELATIONS: [f64; 8] = [0.3, 0.5, 0.7, 0.85, 0.93, 0.97, 0.99, 0.997];
/// The prior probability that rates are independent.
const INDEPENDENT: f64 = 0.25;

/// A shape and a share, with the posterior probability of each chain that goes with them.
#[derive(Clone, Serialize, Deserialize)]
struct Component {
    alpha: f64,
    share: f64,
    chains: Vec<(usize, f64)>,
}

/// The chains that are worth averaging over for some data.
#[derive(Clone, Serialize, Deserialize)]
pub struct Smoother {
    ln_means: Vec<f64>,
    alpha: f64,
    bins: Bins,
    components: Vec<Component>,
}

/// For each site: the posterior mean, the two ends of its interval, and the mean of its smooth
/// part, all over the mean of its class; and its posterior mean logarithm under independence.
pub type SiteRates = Vec<[f64; 5]>;

fn binomial(trials: usize, chance: f64) -> Vec<f64> {
    (0..trials).fold(vec![1.0], |law, _| convolved(&law, &[1.0 - chance, chance]))
}

fn convolved(first: &[f64], second: &[f64]) -> Vec<f64> {
    let mut law = vec![0.0; first.len() + second.len() - 1];
    for (offset, share) in first.iter().enumerate() {
        law[offset..]
            .iter_mut()
            .zip(second)
            .for_each(|(sum, other)| *sum += share * other);
    }
    law
}

/// Chains with even numbers jump. The others drift, by the method of Rouwenhorst (1995).
fn chain(number: usize, gapped: bool) -> Chain {
    let (stationary, rho) = (binomial(STATES - 1, 0.5), CORRELATIONS[number / 2]);
    if number.is_multiple_of(2) {
        return Chain::jumping(&stationary, rho, gapped);
    }
    let stays = 0.5 * (1.0 + rho);
    let rows: Vec<_> = (0..STATES)
        .map(|up| {
            convolved(
                &binomial(up, stays),
                &binomial(STATES - 1 - up, 1.0 - stays),
            )
        })
        .collect();
    Chain::new(&stationary, |from, to| rows[from][to], gapped)
}

/// The probability of each bin in each state.
struct Priors {
    by_bin: Vec<[Line; WIDTH]>,
    /// For each vector of bins, in each state.
    by_state: Vec<[Line; STATES]>,
    /// The mean rate in each state.
    means: Vec<Line>,
}

impl Priors {
    fn new(bins: &Bins, alpha: f64, share: f64) -> Self {
        let score = |&edge: &f64| match edge < 1.0 {
            true => normal::quantile(gamma_lr(alpha, alpha * edge)),
            false => -normal::quantile(gamma_ur(alpha, alpha * edge)),
        };
        let inner = bins.edges[..bins.edges.len() - 1].iter().map(score);
        let scores: Vec<f64> = [f64::NEG_INFINITY]
            .into_iter()
            .chain(inner)
            .chain([f64::INFINITY])
            .collect();
        let half = (STATES - 1) as f64 / 2.0;
        let chance = |state: usize, bin: usize| {
            let centre = share.sqrt() * (state as f64 - half) / (0.5 * half).sqrt();
            let [low, high] =
                [bin, bin + 1].map(|edge| (scores[edge] - centre) / (1.0 - share).sqrt());
            // The floor leaves a site that no gamma explains to its own likelihood.
            normal::between(low, high).max(1e-80)
        };
        let mut priors = Self {
            by_bin: vec![[Line::default(); WIDTH]; bins.edges.len()],
            by_state: vec![[Line::default(); STATES]; bins.edges.len() / LANES],
            means: vec![Line::default(); WIDTH],
        };
        for (bin, rate) in bins.rates.iter().enumerate() {
            for state in 0..STATES {
                let chance = chance(state, bin);
                priors.by_bin[bin][state / LANES].0[state % LANES] = chance;
                priors.by_state[bin / LANES][state].0[bin % LANES] = chance;
                priors.means[state / LANES].0[state % LANES] += chance * rate;
            }
        }
        priors
    }

    /// The likelihood of each band in each state, over its sum; and those sums.
    #[inline(always)]
    fn emissions<V: Simd>(&self, bands: &Bands) -> (Vec<Line>, Vec<f64>) {
        let (mut emissions, mut totals) = (
            Vec::with_capacity(bands.len() * WIDTH),
            Vec::with_capacity(bands.len()),
        );
        for band in 0..bands.len() {
            let ((first, values), mut sums) = (bands.get(band), [[V::zero(); WIDTH]; 2]);
            for (values, priors) in values
                .iter()
                .zip(self.by_bin[first * LANES..].as_chunks::<LANES>().0)
            {
                for lane in 0..LANES {
                    for vector in 0..WIDTH {
                        sums[lane % 2][vector] = sums[lane % 2][vector]
                            + V::load(priors[lane][vector].0) * values.0[lane];
                    }
                }
            }
            let mut total = V::zero();
            for vector in 0..WIDTH {
                sums[0][vector] = sums[0][vector] + sums[1][vector];
                total = total + sums[0][vector];
            }
            let total = total.sum();
            for sum in sums[0] {
                emissions.push(Line((sum * total.recip()).store()));
            }
            totals.push(total);
        }
        (emissions, totals)
    }
}

fn gapped(positions: &[i64]) -> bool {
    positions.windows(2).any(|pair| pair[1] - pair[0] != 1)
}

impl Smoother {
    /// Weighs the chains on a sample of sites, and keeps those that hold `kept` of the posterior.
    /// With none kept, rates are independent.
    ///
    /// `scale` is the most substitutions that any site expects, and the highest count over that.
    pub fn new(
        compute: &Compute,
        sample: &Sites<'_>,
        ln_means: Vec<f64>,
        alpha: f64,
        scale: [f64; 2],
        kept: f64,
    ) -> Result<Self> {
        let bins = Bins::new(alpha, scale[0], scale[1]);
        if kept == 0.0 {
            let components = vec![Component {
                alpha,
                share: 0.0,
                chains: vec![(0, 1.0)],
            }];
            return Ok(Self {
                ln_means,
                alpha,
                bins,
                components,
            });
        }
        let positions = sample.columns().positions;
        let bands = bins.bands(compute, sample, 0..positions.len(), &ln_means)?;
        let chains: Vec<Chain> = (0..2 * CORRELATIONS.len())
            .map(|number| chain(number, gapped(positions)))
            .collect();
        let weighed = |(alpha, share, tried): (f64, f64, Vec<usize>)| {
            let (emissions, totals) = dispatch!(
                compute,
                Priors::emissions(&Priors::new(&bins, alpha, share), &bands)
            );
            let logarithms: Vec<f64> = totals.into_iter().map(libm::log).collect();
            let scale: f64 = bands
                .of_site
                .iter()
                .map(|&band| logarithms[band as usize])
                .sum();
            let seen = Observations {
                emissions: &emissions,
                of_site: &bands.of_site,
                positions: Some(positions),
            };
            let prior = match share > 0.0 {
                true => (1.0 - INDEPENDENT) / (SHARES.len() * chains.len()) as f64,
                false => INDEPENDENT,
            };
            let value = |number: usize| {
                scale
                    + prior.ln()
                    + dispatch!(compute, Chain::log_likelihood(&chains[number], &seen))
            };
            Component {
                alpha,
                share,
                chains: tried
                    .into_iter()
                    .map(|number| (number, value(number)))
                    .collect(),
            }
        };
        let all = SHARES.map(|share| (alpha, share, (0..chains.len()).collect()));
        let mut components = compute.map([(alpha, 0.0, vec![0])].into_iter().chain(all), weighed);
        let values = components.iter().flat_map(|each| &each.chains);
        let best = values.fold(f64::MIN, |best, chain| best.max(chain.1));
        let hopeless = best - HOPELESS[0] - HOPELESS[1] * positions.len() as f64;
        let others = OTHER_SHAPES.iter().flat_map(|shape| {
            components.iter().map(move |each| {
                let hopeful = each.chains.iter().filter(|chain| chain.1 > hopeless);
                (
                    alpha * shape,
                    each.share,
                    Vec::from_iter(hopeful.map(|chain| chain.0)),
                )
            })
        });
        let others = compute.map(others.filter(|setting| !setting.2.is_empty()), weighed);
        components.extend(others);
        compute.check()?;

        let mut values: Vec<f64> = components
            .iter()
            .flat_map(|each| &each.chains)
            .map(|chain| chain.1)
            .collect();
        values.sort_by(|a, b| b.total_cmp(a));
        let weight = |value: f64| libm::exp(value - values[0]);
        let (all, mut held) = (values.iter().map(|&value| weight(value)).sum::<f64>(), 0.0);
        let least = values.iter().find(|&&value| {
            held += weight(value);
            held >= kept * all
        });
        for component in &mut components {
            component
                .chains
                .retain(|chain| least.is_none_or(|&least| chain.1 >= least));
            component
                .chains
                .iter_mut()
                .for_each(|chain| chain.1 = weight(chain.1) / held);
        }
        components.retain(|component| !component.chains.is_empty());
        Ok(Self {
            ln_means,
            alpha,
            bins,
            components,
        })
    }

    /// The sites on either side of a stretch that are read with it. The slowest chain keeps 5% of
    /// its memory over so many that say nothing, and none to speak of over real ones.
    pub const MARGIN: usize = 1024;

    /// The rates of the `wanted` sites, given those around them too.
    pub fn rates(
        &self,
        compute: &Compute,
        evidence: &Sites<'_>,
        wanted: Range<usize>,
        level: f64,
    ) -> Result<SiteRates> {
        let positions = evidence.columns().positions;
        let mut chains: Vec<Option<Chain>> = (0..2 * CORRELATIONS.len()).map(|_| None).collect();
        for &(number, _) in self.components.iter().flat_map(|each| &each.chains) {
            chains[number].get_or_insert_with(|| chain(number, gapped(positions)));
        }
        let priors = compute.map(&self.components, |each| {
            Priors::new(&self.bins, each.alpha, each.share)
        });
        let alone = Priors::new(&self.bins, self.alpha, 0.0);
        let parts = compute.map(wanted.clone().step_by(STRETCH), |start| {
            compute.check()?;
            let end = wanted.end.min(start + STRETCH);
            let sites = start.saturating_sub(Self::MARGIN)..positions.len().min(end + Self::MARGIN);
            let bands = self
                .bins
                .bands(compute, evidence, sites.clone(), &self.ln_means)?;
            let stretch = Stretch {
                bands,
                positions: &positions[sites.clone()],
                wanted: start - sites.start..end - sites.start,
            };
            Ok(dispatch!(
                compute,
                Self::posteriors(self, &stretch, &priors, &alone, &chains, level)
            ))
        });
        Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    #[inline(always)]
    fn posteriors<V: Simd>(
        &self,
        stretch: &Stretch<'_>,
        priors: &[Priors],
        alone: &Priors,
        chains: &[Option<Chain>],
        level: f64,
    ) -> SiteRates {
        let Stretch {
            bands,
            positions,
            wanted,
        } = stretch;
        let mut found = vec![[0.0; 5]; wanted.len()];
        // For each component, each site's cavity, in the scale of its band.
        let mut cavities = Vec::with_capacity(priors.len());
        for (component, priors) in self.components.iter().zip(priors) {
            let (emissions, totals) = priors.emissions::<V>(bands);
            let seen = Observations {
                emissions: &emissions,
                of_site: &bands.of_site,
                positions: Some(positions),
            };
            let mut sums = vec![Line::default(); positions.len() * WIDTH];
            for &(number, weight) in &component.chains {
                if component.share == 0.0 {
                    // All states are alike. Without the chain's rounding, equal sites get equal bits.
                    sums.iter_mut()
                        .step_by(WIDTH)
                        .for_each(|line| line.0[0] = weight * STATES as f64);
                    continue;
                }
                chains[number]
                    .as_ref()
                    .expect("it was made")
                    .add_cavities::<V>(&seen, weight, &mut sums);
            }
            for (site, found) in wanted.clone().zip(&mut found) {
                let (band, mut smooth) = (bands.of_site[site] as usize, V::zero());
                for vector in 0..WIDTH {
                    let cavity = V::load(sums[site * WIDTH + vector].0);
                    smooth = smooth
                        + cavity
                            * V::load(emissions[band * WIDTH + vector].0)
                            * V::load(priors.means[vector].0);
                    sums[site * WIDTH + vector].0 = (cavity * totals[band].recip()).store();
                }
                found[3] += smooth.sum();
            }
            cavities.push(sums);
        }

        let (rates, mut posterior) = (lines(self.bins.rates.iter().copied()), Vec::new());
        let logarithms = lines(self.bins.rates.iter().map(|&rate| libm::log(rate)));
        for (site, found) in wanted.clone().zip(&mut found) {
            let (first, likelihoods) = bands.get(bands.of_site[site] as usize);
            let mut sums = [V::zero(); 4];
            posterior.clear();
            for (likelihood, vector) in likelihoods.iter().zip(first..) {
                let mut prior = [V::zero(); 3];
                for (cavities, priors) in cavities.iter().zip(priors) {
                    let cavity = &cavities[site * WIDTH..][..WIDTH];
                    for (state, chances) in priors.by_state[vector].iter().enumerate() {
                        prior[state % 3] = prior[state % 3]
                            + V::load(chances.0) * cavity[state / LANES].0[state % LANES];
                    }
                }
                let joint = (prior[0] + prior[1] + prior[2]) * V::load(likelihood.0);
                let apart = V::load(alone.by_state[vector][0].0) * V::load(likelihood.0);
                let terms = [
                    joint,
                    joint * V::load(rates[vector].0),
                    apart,
                    apart * V::load(logarithms[vector].0),
                ];
                for index in 0..4 {
                    sums[index] = sums[index] + terms[index];
                }
                posterior.push((joint.sum(), joint.store()));
            }
            let total = sums[0].sum();
            let [lower, upper] = [0.5 - 0.5 * level, 0.5 + 0.5 * level]
                .map(|share| self.quantile(first, &posterior, share * total));
            *found = [
                sums[1].sum() / total,
                lower,
                upper,
                found[3],
                sums[3].sum() / sums[2].sum(),
            ];
        }
        found
    }

    /// The rate below which a posterior has this mass. It is given by vectors, each with its sum.
    fn quantile(&self, first: usize, posterior: &[(f64, [f64; LANES])], mut mass: f64) -> f64 {
        let (edges, mut vector, mut lane) = (&self.bins.edges, 0, 0);
        while vector + 1 < posterior.len() && posterior[vector].0 < mass {
            (mass, vector) = (mass - posterior[vector].0, vector + 1);
        }
        let masses = posterior[vector].1;
        while lane + 1 < LANES && masses[lane] < mass {
            (mass, lane) = (mass - masses[lane], lane + 1);
        }
        let (bin, part) = (
            (first + vector) * LANES + lane,
            (mass / masses[lane]).min(1.0),
        );
        match bin.checked_sub(1) {
            Some(before) => edges[before] + part * (edges[bin] - edges[before]),
            // Near 0 the gamma's mass grows as a power of the rate.
            None => edges[0] * libm::pow(part, self.alpha.recip()),
        }
    }
}

struct Stretch<'a> {
    bands: Bands,
    positions: &'a [i64],
    wanted: Range<usize>,
}
