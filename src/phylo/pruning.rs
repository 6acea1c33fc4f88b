//! Felsenstein's pruning of eight patterns in one rate category, and its reverse.
//!
//! Each category is scaled on its own: in a large tree, one that is negligible in a part may be
//! the likeliest over the whole.

use super::transitions::{Branches, product, scaled, stationary, total, underflow};
use super::tree::Step;
use crate::simd::{LANES, Simd};

/// A likelihood too small to hold: `significand` times 2 to the power `exponent`.
#[derive(Clone, Copy)]
pub(crate) struct Scaled<V> {
    pub significand: V,
    pub exponent: V,
}

impl<V: Simd> Scaled<V> {
    #[inline(always)]
    pub fn ln(self) -> V {
        self.significand.ln() + self.exponent * std::f64::consts::LN_2
    }
}

/// The mean of equally likely categories. `shares` gets the posterior probability of each.
#[inline(always)]
pub(crate) fn mix<V: Simd>(categories: &[Scaled<V>], shares: &mut [V]) -> Scaled<V> {
    let mut exponent = categories[0].exponent;
    for category in categories {
        exponent = exponent.max(category.exponent);
    }
    let mut sum = V::zero();
    for (share, category) in shares.iter_mut().zip(categories) {
        // Stopping far short of the subnormal numbers keeps later arithmetic fast.
        let power = (category.exponent - exponent).max(V::splat(-120.0));
        *share = category.significand * power.power_of_two();
        sum = sum + *share;
    }
    let inverse = sum.recip();
    for share in shares {
        *share = *share * inverse;
    }
    Scaled {
        significand: sum * (1.0 / categories.len() as f64),
        exponent,
    }
}

/// Room for one pass up the tree and down again.
pub(super) struct Pruning<'a, V, const S: usize> {
    steps: &'a [Step],
    /// What each inner slot's branch carries up. A descent overwrites them.
    slots: Vec<[V; S]>,
    /// What each step's product was multiplied by.
    pub multipliers: Vec<V>,
    /// The likelihood, in the scale of the root.
    root: V,
    /// Whether steps look out for underflow. Until a pattern has needed that, they save the time.
    scaled: bool,
}

impl<'a, V: Simd, const S: usize> Pruning<'a, V, S> {
    #[inline(always)]
    pub fn new(steps: &'a [Step]) -> Self {
        Self {
            steps,
            slots: vec![[V::zero(); S]; 2 * steps.len() + 1],
            multipliers: vec![V::splat(1.0); steps.len()],
            scaled: steps.len() > 200,
            root: V::zero(),
        }
    }

    /// The likelihood of the patterns that have these codes at the tips.
    #[inline(always)]
    pub fn ascend(&mut self, branches: &Branches<'_, V, S>, codes: &[[u8; LANES]]) -> Scaled<V> {
        loop {
            let (slots, mut exponent) = (&mut self.slots[..], V::zero());
            let mut coming = self.steps.iter().skip(1);
            for (step, multiplier) in self.steps.iter().zip(&mut self.multipliers) {
                if let Some(next) = coming.next() {
                    let tips = next.children.into_iter().filter(|&slot| slot < codes.len());
                    branches.expect(tips.chain([next.target]));
                }
                let [first, second] = step.children;
                let mut below = product(
                    &carried(branches, codes, slots, first),
                    &carried(branches, codes, slots, second),
                );
                if self.scaled {
                    *multiplier = V::splat(1.0);
                    if let Some(excess) = underflow(total(&below)) {
                        *multiplier = excess.negated().power_of_two();
                        below = scaled(&below, *multiplier);
                        exponent = exponent + excess;
                    }
                }
                if step.target < branches.count() {
                    slots[step.target] = branches.carry(step.target, &below);
                } else {
                    slots[step.target] = below;
                }
            }
            self.root = stationary(branches.spectrum, &slots[branches.count()]);
            // No factor exceeds 1, so if the whole is far from underflow then so was every part.
            if self.scaled || !V::splat(1e-200).any_above(self.root) {
                let (significand, rest) = self.root.split();
                return Scaled {
                    significand,
                    exponent: exponent + rest,
                };
            }
            self.scaled = true;
        }
    }

    /// After an ascent, visits each slot with what comes down to it and what it carries up. Their
    /// meeting is 1.
    #[inline(always)]
    pub fn descend(
        &mut self,
        branches: &Branches<'_, V, S>,
        codes: &[[u8; LANES]],
        mut visit: impl FnMut(usize, &[V; S], &[V; S]),
    ) {
        let (slots, tips) = (&mut self.slots[..], self.steps.len() + 1);
        slots[branches.count()] = [self.root.recip(); S];
        let mut coming = self.steps.iter().rev().skip(1);
        for (step, &multiplier) in self.steps.iter().zip(&self.multipliers).rev() {
            if let Some(next) = coming.next() {
                branches.expect(next.children);
            }
            let outside = scaled(&slots[step.target], multiplier);
            let [first, second] = step.children;
            let up = [
                carried(branches, codes, slots, first),
                carried(branches, codes, slots, second),
            ];
            let above = [product(&outside, &up[1]), product(&outside, &up[0])];
            for side in 0..2 {
                let (child, above) = (step.children[side], &above[side]);
                visit(child, above, &up[side]);
                if child > branches.count() {
                    slots[child] = *above;
                } else if child >= tips {
                    slots[child] = branches.carry(child, above);
                }
            }
        }
    }
}

/// What a slot's branch carries up. For a tip, looking that up is quicker than storing it.
#[inline(always)]
fn carried<V: Simd, const S: usize>(
    branches: &Branches<'_, V, S>,
    codes: &[[u8; LANES]],
    slots: &[[V; S]],
    slot: usize,
) -> [V; S] {
    match codes.get(slot) {
        Some(&codes) => branches.carry_tip(slot, codes),
        None => slots[slot],
    }
}
