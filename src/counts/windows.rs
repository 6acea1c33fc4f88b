//! Fits many windows of one batch, each exactly as it would be fitted alone.

use std::ops::Range;

use super::{Alphabet, ExposureSurvey, PairCounter, Rows, ScoreCollector};
use crate::inference::{Family, Optimum, Variability};
use crate::{Compute, Error, Result};

/// About the sites in one thread's task.
const TASK_SITES: usize = 1 << 14;
/// A window this long is worth spreading over the threads by itself.
const LONG: usize = 1 << 21;

/// With more strata than this, a fit to a few of them is worth making first.
const ROUGH_STRATA: usize = 100;

/// What is fitted in each window.
#[derive(Debug, Clone, Copy)]
pub struct WindowModel {
    /// The longest lag.
    pub lags: usize,
    /// The number of site classes.
    pub classes: usize,
    /// The shape of the correlogram.
    pub family: Family,
    /// Whether to give the paper's K as well as the adaptive one.
    pub truncated: bool,
}

/// The results of consecutive windows, end to end in each list. A window with no more sites than
/// lags is not fitted, and has zeros in all but `classes`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct WindowFits {
    /// The number of pairs, the objective, 1 if converged, the degrees of freedom of K, and the
    /// mean, z and skewness of the test (NaN where there is none).
    pub summaries: Vec<f64>,
    /// For each class, its sites, total count and total exposure.
    pub classes: Vec<f64>,
    /// The optimum, with a correlation for each lag.
    pub parameters: Vec<f64>,
    /// A two-parameter family's own parameters, and each lag's derivatives in them.
    pub family: Vec<f64>,
    /// J.
    pub information: Vec<f64>,
    /// The adaptive K and then, if asked for, the truncated one. With no pairs, each is J.
    pub variability: Vec<f64>,
}

impl WindowFits {
    fn lists(&mut self) -> [&mut Vec<f64>; 6] {
        let Self {
            summaries,
            classes,
            parameters,
            family,
            information,
            variability,
        } = self;
        [
            summaries,
            classes,
            parameters,
            family,
            information,
            variability,
        ]
    }
}

impl WindowModel {
    /// The length of each list of [`WindowFits`] for one window.
    fn lengths(&self) -> [usize; 6] {
        let size = self.classes + 1 + self.lags;
        let family = if self.family == Family::Free {
            0
        } else {
            2 + 2 * self.lags
        };
        [
            7,
            3 * self.classes,
            size,
            family,
            size * size,
            size * size * (1 + usize::from(self.truncated)),
        ]
    }

    /// Fits each range of rows.
    pub fn fit(
        &self,
        compute: &Compute,
        rows: &Rows,
        windows: &[Range<usize>],
    ) -> Result<WindowFits> {
        rows.check()?;
        if windows
            .iter()
            .any(|window| window.start > window.end || window.end > rows.len())
        {
            return Err(Error::Rows("a window outside it"));
        }
        let sites: usize = windows.iter().map(Range::len).sum();
        let per_task = (TASK_SITES * windows.len() / sites.max(1)).clamp(1, 64);
        let serial = compute.serial();
        let mut parts = compute.map(windows.chunks(per_task), |windows| {
            let mut fits = self.reserve(windows.len());
            for window in windows {
                let compute = if window.len() >= LONG {
                    compute
                } else {
                    &serial
                };
                self.add(compute, &rows.slice(window.clone()), None, &mut fits)?;
            }
            Ok(fits)
        });
        let mut fits = self.reserve(windows.len());
        for part in &mut parts {
            let part = part.as_mut().map_err(|error: &mut Error| error.clone())?;
            fits.lists()
                .into_iter()
                .zip(part.lists())
                .for_each(|(all, more)| all.append(more));
        }
        Ok(fits)
    }

    /// The results for all of `rows` at an optimum that was found elsewhere.
    pub fn assess(&self, compute: &Compute, rows: &Rows, optimum: Optimum) -> Result<WindowFits> {
        let mut fits = self.reserve(1);
        self.add(compute, rows, Some(optimum), &mut fits)?;
        Ok(fits)
    }

    fn reserve(&self, windows: usize) -> WindowFits {
        let mut fits = WindowFits::default();
        fits.lists()
            .into_iter()
            .zip(self.lengths())
            .for_each(|(list, each)| list.reserve(each * windows));
        fits
    }

    /// A counter that has seen all of `rows`.
    pub fn count(&self, compute: &Compute, rows: &Rows) -> Result<PairCounter> {
        self.count_with(compute, rows, self.alphabet(survey(compute, rows)?)?)
    }

    fn alphabet(&self, survey: Option<ExposureSurvey>) -> Result<Alphabet> {
        survey.map_or(Ok(Alphabet::of_classes(self.classes)), |survey| {
            Alphabet::of_exposures(self.classes, survey, self.lags)
        })
    }

    fn count_with(
        &self,
        compute: &Compute,
        rows: &Rows,
        alphabet: Alphabet,
    ) -> Result<PairCounter> {
        let mut counter = PairCounter::new(
            compute.clone(),
            alphabet,
            self.lags,
            Some(rows.len() as u64),
        )?;
        counter.add(rows, 0)?;
        Ok(counter)
    }

    fn add(
        &self,
        compute: &Compute,
        rows: &Rows,
        optimum: Option<Optimum>,
        fits: &mut WindowFits,
    ) -> Result<()> {
        let survey = survey(compute, rows)?;
        let alphabet = self.alphabet(survey.clone())?;
        let survey = survey.filter(|_| alphabet.strata().len() > ROUGH_STRATA);
        let (likelihood, blocks) = self.count_with(compute, rows, alphabet)?.finish();
        let windows = fits.summaries.len() / self.lengths()[0] + 1;
        fits.classes
            .extend(likelihood.class_totals().as_flattened());
        if rows.len() <= self.lags.max(1) {
            fits.lists()
                .into_iter()
                .zip(self.lengths())
                .for_each(|(list, each)| list.resize(each * windows, 0.0));
            return Ok(());
        }
        let mut rough = None;
        if let Some(survey) = survey {
            rough = Some(
                self.count_with(compute, rows, Alphabet::coarse(self.classes, survey)?)?
                    .finish()
                    .0,
            );
        }
        let optimum = optimum.unwrap_or_else(|| likelihood.maximise(self.family, rough.as_ref()));
        let head = likelihood.head();
        let parameters = self.family.expand(&optimum.parameters, head, self.lags);
        let information = likelihood.information(&parameters).dense();
        let pairs: f64 = likelihood.pairs().iter().sum();
        let mut degrees = f64::INFINITY;
        for truncated in [false, true]
            .into_iter()
            .take(1 + usize::from(self.truncated))
        {
            let found = match &blocks {
                _ if pairs == 0.0 => Variability {
                    matrix: information.clone(),
                    degrees,
                },
                Some(blocks) if !truncated => blocks.variability(&likelihood, &parameters),
                _ => {
                    let mut collector = ScoreCollector::new(&likelihood, &parameters, truncated);
                    collector.add(rows, 0)?;
                    collector.finish()?
                }
            };
            degrees = degrees.min(found.degrees);
            fits.variability.extend(found.matrix);
        }
        let test = likelihood
            .autocorrelation()
            .map_or([f64::NAN; 3], |test| [test.mean, test.z, test.skewness]);
        fits.summaries.extend([
            pairs,
            optimum.value,
            f64::from(u8::from(optimum.converged)),
            degrees,
        ]);
        fits.summaries.extend(test);
        if self.family != Family::Free {
            let own = [optimum.parameters[head], optimum.parameters[head + 1]];
            fits.family.extend(own);
            fits.family
                .extend(self.family.jacobian(own, self.lags).as_flattened());
        }
        fits.parameters.extend(parameters);
        fits.information.extend(information);
        Ok(())
    }
}

fn survey(compute: &Compute, rows: &Rows) -> Result<Option<ExposureSurvey>> {
    let mut survey = ExposureSurvey::default();
    rows.exposures
        .map(|_| survey.add(compute, rows).map(|()| survey))
        .transpose()
}
