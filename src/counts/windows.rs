//! Fits many windows of one batch, each exactly as it would be fitted alone.

use std::ops::Range;

use super::{Alphabet, ExposureSurvey, PairCounter, Rows, ScoreCollector};
use crate::inference::{Objective, Optimum, WindowFits, WindowModel};
use crate::{Compute, Result};

/// About the sites in one thread's task.
const TASK_SITES: usize = 1 << 14;
/// A window this long is worth spreading over the threads by itself.
const LONG: usize = 1 << 21;

/// With more strata than this, a fit to a few of them is worth making first.
const ROUGH_STRATA: usize = 100;

impl WindowModel {
    /// Fits each range of rows.
    pub fn fit(
        &self,
        compute: &Compute,
        rows: &Rows,
        windows: &[Range<usize>],
    ) -> Result<WindowFits> {
        rows.check()?;
        Self::check(windows, rows.len())?;
        let sites: usize = windows.iter().map(Range::len).sum();
        let per_task = (TASK_SITES * windows.len() / sites.max(1)).clamp(1, 64);
        let serial = compute.serial();
        let parts = compute.map(windows.chunks(per_task), |windows| {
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
        WindowFits::joined(parts)
    }

    /// The results for all of `rows` at an optimum that was found elsewhere.
    pub fn assess(&self, compute: &Compute, rows: &Rows, optimum: Optimum) -> Result<WindowFits> {
        let mut fits = self.reserve(1);
        self.add(compute, rows, Some(optimum), &mut fits)?;
        Ok(fits)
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
        if !self.fits(rows.len()) {
            self.skip(&likelihood.class_totals(), fits);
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
        let objective: &dyn Objective = &likelihood;
        let optimum = optimum.unwrap_or_else(|| {
            objective.maximise(self.family, rough.as_ref().map(|rough| rough as _))
        });
        let variability = |parameters: &[f64], truncated: bool| match &blocks {
            Some(blocks) if !truncated => Ok(blocks.variability(&likelihood, parameters)),
            _ => {
                let mut collector = ScoreCollector::new(&likelihood, parameters, truncated);
                collector.add(rows, 0)?;
                collector.finish()
            }
        };
        self.record(objective, &optimum, variability, fits)
    }
}

fn survey(compute: &Compute, rows: &Rows) -> Result<Option<ExposureSurvey>> {
    let mut survey = ExposureSurvey::default();
    rows.exposures
        .map(|_| survey.add(compute, rows).map(|()| survey))
        .transpose()
}
