//! J and K of the sandwich, for the lengths and then the model's coordinates.

use super::likelihood::{Likelihood, Neighbourhood, steps_for};
use super::{Model, Patterns, Tree};
use crate::inference::{ScoreSeries, Variability, block_width};
use crate::slices::add;
use crate::{Compute, Result};

/// The observed information by rows, the gradient, and each parameter's sum of squared scores.
///
/// A coordinate of the model that is at a bound has no information, and so counts as known.
pub fn information(
    compute: &Compute,
    patterns: &Patterns,
    tree: &Tree,
    model: &Model,
) -> Result<[Vec<f64>; 3]> {
    let steps = steps_for(patterns, tree)?;
    let likelihood = Likelihood::new(compute, patterns, &steps);
    let (lengths, coordinates) = (&tree.lengths, model.coordinates());
    let (branches, size) = (lengths.len(), lengths.len() + coordinates.len());
    let scores = |model: &Model| {
        let near = Neighbourhood::new(model, model.process());
        likelihood.scores(&near.at(compute, patterns, lengths))
    };
    let mut matrix = vec![0.0; size * size];
    let curvature = likelihood.curvature(lengths, &model.process())?;
    for (row, known) in matrix
        .chunks_exact_mut(size)
        .zip(curvature.chunks_exact(branches))
    {
        row[..branches].copy_from_slice(known);
    }
    let inside = |index: usize| coordinates[index].is_inside();
    for index in (0..coordinates.len()).filter(|&index| inside(index)) {
        compute.check()?;
        let step = coordinates[index].step();
        let [less, more] = [-step, step].map(|step| {
            let mut moved: Vec<f64> = coordinates.iter().map(|each| each.value).collect();
            moved[index] += step;
            scores(&model.at(&moved)).sums
        });
        for other in
            (0..=branches + index).filter(|&other| other < branches || inside(other - branches))
        {
            let entry = (less[other] - more[other]) / (2.0 * step);
            matrix[(branches + index) * size + other] = entry;
            matrix[other * size + branches + index] = entry;
        }
    }
    let here = scores(model);
    Ok([matrix, here.sums, here.squares])
}

/// The gradient and the sums of squared scores, with `shift` added to the model's coordinates. Those
/// at a bound have no squares.
pub fn gradient(
    compute: &Compute,
    patterns: &Patterns,
    tree: &Tree,
    model: &Model,
    shift: &[f64],
) -> Result<[Vec<f64>; 2]> {
    let (steps, coordinates) = (steps_for(patterns, tree)?, model.coordinates());
    let mut moved: Vec<f64> = coordinates.iter().map(|each| each.value).collect();
    add(&mut moved, shift);
    let model = model.at(&moved);
    let near = Neighbourhood::new(&model, model.process());
    let mut found = Likelihood::new(compute, patterns, &steps).scores(&near.at(
        compute,
        patterns,
        &tree.lengths,
    ));
    for (square, coordinate) in found.squares[tree.branches()..].iter_mut().zip(coordinates) {
        *square *= f64::from(coordinate.is_inside());
    }
    Ok([found.sums, found.squares])
}

/// The variance of the total score, allowing for correlation along the sequence.
pub fn variability(
    compute: &Compute,
    patterns: &Patterns,
    tree: &Tree,
    model: &Model,
) -> Result<Variability> {
    let (steps, sites) = (steps_for(patterns, tree)?, patterns.sites());
    let near = Neighbourhood::new(model, model.process());
    let point = near.at(compute, patterns, &tree.lengths);
    let (width, serial) = (block_width(sites as u64) as usize, compute.serial());
    let rows = compute.map((0..sites).step_by(width), |start| {
        compute.check()?;
        let some = patterns.of_sites(start..sites.min(start + width));
        let likelihood = Likelihood::new(&serial, &some, &steps);
        Ok((likelihood.scores(&point).sums, some.sites() as f64))
    });
    let rows = rows.into_iter().collect::<Result<Vec<_>>>()?;
    let size = rows[0].0.len();
    let mut series = ScoreSeries::zeros(1 + size, 0..rows.len() as u64);
    for (row, (scores, count)) in series.rows_mut().zip(&rows) {
        row[1..=size].copy_from_slice(scores);
        // The score of the whole tree's scale follows the sites' rates, and so shows their reach.
        row[0] = row[1..]
            .iter()
            .zip(&tree.lengths)
            .map(|(score, length)| score * length)
            .sum();
        row[1 + size] = *count;
    }
    series.centre();
    let Variability { matrix, degrees } = Variability::adaptive(compute, &series, 1, 0.0);
    let rows = matrix.chunks_exact(1 + size).skip(1);
    Ok(Variability {
        matrix: rows.flat_map(|row| &row[1..]).copied().collect(),
        degrees,
    })
}
