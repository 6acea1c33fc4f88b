//! Derivatives against differences, and each instruction set against the others.

use approx::assert_relative_eq;

use super::likelihood::{Likelihood, Neighbourhood};
use super::*;
use crate::Compute;
use crate::simd::tests::every_kernel;
use crate::simulate::SequenceSimulator;

/// Nine tips, with a polytomy of four.
fn tree() -> Tree {
    let parents = vec![9, 9, 10, 11, 11, 11, 12, 13, 13, 10, 11, 12, 13];
    let lengths = (0..13)
        .map(|branch| 0.02 + 0.03 * f64::from(branch * 7 % 5))
        .collect();
    Tree::new(9, parents, lengths).unwrap()
}

fn model(alphabet: Alphabet) -> Model {
    let states = alphabet.states();
    let total = (states * (states + 3) / 2) as f64;
    Model {
        exchange: Exchange::Each,
        values: (0..states * (states - 1) / 2)
            .map(|pair| 0.3 + (pair * 5 % 7) as f64)
            .collect(),
        fitted: states == 4,
        frequencies: (0..states)
            .map(|state| (state + 2) as f64 / total)
            .collect(),
        source: if states == 4 {
            Frequencies::Fitted
        } else {
            Frequencies::Given
        },
        gamma: Gamma {
            categories: 3,
            alpha: 0.7,
            fitted: true,
        },
    }
}

/// For both alphabets, with gaps and ambiguity, with and without a rate for each site.
fn cases() -> impl Iterator<Item = (Patterns, Model)> {
    [Alphabet::Dna, Alphabet::Protein]
        .into_iter()
        .flat_map(|alphabet| {
            let (tree, model) = (tree(), model(alphabet));
            let rates: Vec<f64> = (0..70)
                .map(|site| 0.1 + f64::from(site % 6) * 0.5)
                .collect();
            let mut text = vec![0; 9 * rates.len()];
            let simulator = SequenceSimulator::new(&tree, alphabet, model.spectrum());
            simulator
                .fill(&Compute::default(), 1, &rates, &mut text)
                .unwrap();
            text.iter_mut()
                .step_by(11)
                .zip(b"-B".iter().cycle())
                .for_each(|(letter, other)| *letter = *other);
            let letters = Letters {
                alphabet,
                text: &text,
                tips: 9,
            };
            [None, Some(&rates[..])]
                .map(|rates| (Patterns::new(letters, rates).unwrap(), model.clone()))
        })
}

#[test]
fn scores_and_information_equal_differences() {
    let (compute, tree) = (Compute::default(), tree());
    // At given frequencies, the exchangeabilities of DNA have their scores another way.
    let given = cases().take(1).map(|(patterns, mut model)| {
        model.source = Frequencies::Given;
        (patterns, model)
    });
    for (patterns, model) in cases().chain(given) {
        let steps = tree.steps();
        let likelihood = Likelihood::new(&compute, &patterns, &steps);
        let coordinates = model.coordinates().into_iter().map(|each| each.value);
        let point: Vec<f64> = tree.lengths.iter().copied().chain(coordinates).collect();
        let at = |index: usize, step: f64| {
            let mut moved = point.clone();
            moved[index] += step;
            let model = model.at(&moved[13..]);
            let near = Neighbourhood::new(&model, model.process());
            likelihood.scores(&near.at(&compute, &patterns, &moved[..13]))
        };
        let [matrix, gradient, _] = information(&compute, &patterns, &tree, &model).unwrap();
        for index in 0..point.len() {
            let step = if index < 13 { 1e-5 } else { 1e-3 };
            let (less, more) = (at(index, -step), at(index, step));
            assert_relative_eq!(
                gradient[index],
                (more.value - less.value) / (2.0 * step),
                epsilon = 1e-4,
                max_relative = 1e-5
            );
            for other in 0..point.len() {
                let bend = (less.sums[other] - more.sums[other]) / (2.0 * step);
                assert_relative_eq!(
                    matrix[index * point.len() + other],
                    bend,
                    epsilon = 2e-2,
                    max_relative = 1e-4
                );
            }
        }
    }
}

#[test]
fn every_kernel_gives_the_same_scores_to_the_bit() {
    for (patterns, mut model) in cases() {
        model.source = Frequencies::Given;
        let scores = |compute| gradient(&compute, &patterns, &tree(), &model, &[]).unwrap();
        let found: Vec<_> = every_kernel().map(scores).collect();
        assert!(found.iter().all(|each| *each == found[0]));
    }
}

#[test]
fn every_kernel_finds_the_same_tree_to_the_bit() {
    for (patterns, model) in cases().step_by(3) {
        let model = Model {
            fitted: false,
            source: Frequencies::Given,
            ..model
        };
        let found: Vec<_> = every_kernel()
            .map(|compute| search(&compute, &patterns, &model).unwrap().0)
            .collect();
        assert!(
            found
                .iter()
                .all(|each| (each.value, &each.tree) == (found[0].value, &found[0].tree))
        );
    }
}

#[test]
fn the_eigenvectors_rebuild_the_matrix_when_eigenvalues_repeat() {
    for (values, frequencies) in [
        (vec![1.0; 6], vec![0.25; 4]),
        (vec![1.0, 4.0, 1.0, 1.0, 4.0, 1.0], vec![0.25; 4]),
        (vec![1.0; 6], vec![1e-6, 0.3, 0.2, 0.499999]),
        (vec![1.0; 190], vec![0.05; 20]),
    ] {
        let (found, states) = (Spectrum::new(&values, &frequencies), frequencies.len());
        for (at, &rate) in found.generator.iter().enumerate() {
            let term = |k: usize| {
                found.left[at / states * states + k]
                    * found.values[k]
                    * found.right[k * states + at % states]
            };
            assert_relative_eq!((0..states).map(term).sum::<f64>(), rate, epsilon = 1e-12);
        }
    }
}
