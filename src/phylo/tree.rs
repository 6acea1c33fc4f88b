//! A tree as a list of parents, and the order in which to join its nodes.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Shorter branches count as this long, so that different letters across one remain possible.
pub const SHORTEST: f64 = 1e-8;
/// The longest branch that a fit considers.
pub const LONGEST: f64 = 100.0;

/// The tips come first, every node comes before its parent, and the root is last.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    tips: usize,
    parents: Vec<usize>,
    /// The length of the branch above each node but the root.
    pub lengths: Vec<f64>,
}

/// The product of what two slots hold goes to a third.
///
/// A node's slot is its number. A node with more than two children takes several steps, through
/// slots beyond the root's, which have no branch.
#[derive(Debug, Clone, Copy)]
pub(super) struct Step {
    pub children: [usize; 2],
    pub target: usize,
}

impl Tree {
    /// Every inner node must have at least two children.
    pub fn new(tips: usize, parents: Vec<usize>, lengths: Vec<f64>) -> Result<Self> {
        let mut children = vec![0; parents.len() + 1];
        let ordered = parents.iter().enumerate().all(|(node, &parent)| {
            let valid = parent > node && (tips..children.len()).contains(&parent);
            children[if valid { parent } else { 0 }] += 1;
            valid
        });
        let sized = (2..=parents.len()).contains(&tips) && lengths.len() == parents.len();
        if !(ordered && sized && children[tips..].iter().all(|&count| count >= 2)) {
            return Err(Error::Invalid(
                "the nodes do not form a tree of two or more tips".into(),
            ));
        }
        Ok(Self {
            tips,
            parents,
            lengths,
        })
    }

    /// The number of tips.
    pub fn tips(&self) -> usize {
        self.tips
    }

    /// The parent of each node but the root.
    pub fn parents(&self) -> &[usize] {
        &self.parents
    }

    /// The number of branches, which is also the number of the root.
    pub fn branches(&self) -> usize {
        self.parents.len()
    }

    /// The same tree, in which each tip has the number that `numbers` gives it.
    pub(super) fn with_tips(&self, numbers: &[usize]) -> Self {
        let mut tree = self.clone();
        for (tip, &number) in numbers.iter().enumerate() {
            (tree.parents[number], tree.lengths[number]) = (self.parents[tip], self.lengths[tip]);
        }
        tree
    }

    /// The children of each node.
    pub(super) fn children(&self) -> Vec<Vec<usize>> {
        let mut children = vec![Vec::new(); self.branches() + 1];
        for (node, &parent) in self.parents.iter().enumerate() {
            children[parent].push(node);
        }
        children
    }

    /// The steps from the tips to the root. They use one slot more than twice their number.
    pub(super) fn steps(&self) -> Vec<Step> {
        let mut spare = self.branches();
        let mut steps = Vec::with_capacity(self.tips - 1);
        for (node, children) in self.children().iter().enumerate().skip(self.tips) {
            let mut joined = children[0];
            for (index, &child) in children.iter().enumerate().skip(1) {
                let last = index + 1 == children.len();
                spare += usize::from(!last);
                let target = if last { node } else { spare };
                steps.push(Step {
                    children: [joined, child],
                    target,
                });
                joined = target;
            }
        }
        // Steps at one height do not wait for each other, so the processor can overlap them. Only
        // near ones are reordered, so that a large tree stays in the cache.
        let mut heights = vec![0; spare + 1];
        for step in &steps {
            heights[step.target] = 1 + heights[step.children[0]].max(heights[step.children[1]]);
        }
        for near in steps.chunks_mut(64) {
            near.sort_by_key(|step| heights[step.target]);
        }
        steps
    }

    /// For each branch, a number that another tree on these tips gives to the same split.
    pub(super) fn split_keys(&self) -> Vec<u128> {
        use rand::{RngExt, SeedableRng};
        let mut generator = rand::rngs::ChaCha8Rng::seed_from_u64(0);
        let mut keys = vec![0; self.branches() + 1];
        keys[..self.tips].fill_with(|| generator.random::<u128>());
        for (node, &parent) in self.parents.iter().enumerate() {
            keys[parent] ^= keys[node];
        }
        let all = keys[self.branches()];
        keys[..self.branches()]
            .iter()
            .map(|&key| key.min(key ^ all))
            .collect()
    }
}
