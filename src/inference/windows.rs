//! The fits of many windows, laid out for Python to take in one piece.

use std::ops::Range;

use super::{Family, Objective, Optimum, Variability};
use crate::{Error, Result};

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
    /// The lists, in the order of the fields.
    pub fn lists(&mut self) -> [&mut Vec<f64>; 6] {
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

    /// Those of consecutive tasks, as one.
    pub(crate) fn joined(parts: Vec<Result<Self>>) -> Result<Self> {
        let (mut parts, mut all) = (
            parts.into_iter().collect::<Result<Vec<_>>>()?,
            Self::default(),
        );
        for (index, list) in all.lists().into_iter().enumerate() {
            list.reserve(parts.iter_mut().map(|part| part.lists()[index].len()).sum());
            parts
                .iter_mut()
                .for_each(|part| list.append(part.lists()[index]));
        }
        Ok(all)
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

    /// Checks that the windows lie within a batch of so many sites.
    pub(crate) fn check(windows: &[Range<usize>], sites: usize) -> Result<()> {
        match windows
            .iter()
            .all(|window| window.start <= window.end && window.end <= sites)
        {
            true => Ok(()),
            false => Err(Error::Rows("a window outside it")),
        }
    }

    /// Room for so many windows.
    pub(crate) fn reserve(&self, windows: usize) -> WindowFits {
        let mut fits = WindowFits::default();
        for (list, each) in fits.lists().into_iter().zip(self.lengths()) {
            list.reserve(each * windows);
        }
        fits
    }

    /// Whether a window has enough sites to be fitted.
    pub(crate) fn fits(&self, sites: usize) -> bool {
        sites > self.lags.max(1)
    }

    /// Adds a window that has too few.
    pub(crate) fn skip(&self, class_totals: &[[f64; 3]], fits: &mut WindowFits) {
        let windows = fits.summaries.len() / self.lengths()[0] + 1;
        fits.classes.extend(class_totals.as_flattened());
        for (list, each) in fits.lists().into_iter().zip(self.lengths()) {
            list.resize(each * windows, 0.0);
        }
    }

    /// Adds a window. `variability` gives K at some parameters, truncated or not.
    pub(crate) fn record(
        &self,
        objective: &dyn Objective,
        optimum: &Optimum,
        variability: impl Fn(&[f64], bool) -> Result<Variability>,
        fits: &mut WindowFits,
    ) -> Result<()> {
        let (head, pairs) = (objective.head(), objective.pairs().iter().sum::<f64>());
        let parameters = self.family.expand(&optimum.parameters, head, self.lags);
        let information = objective.information(&parameters).dense();
        let mut degrees = f64::INFINITY;
        for truncated in [false, true]
            .into_iter()
            .take(1 + usize::from(self.truncated))
        {
            if pairs == 0.0 {
                fits.variability.extend(&information);
                continue;
            }
            let found = variability(&parameters, truncated)?;
            degrees = degrees.min(found.degrees);
            fits.variability.extend(found.matrix);
        }
        let test = objective
            .autocorrelation()
            .map_or([f64::NAN; 3], |test| [test.mean, test.z, test.skewness]);
        fits.summaries
            .extend([pairs, optimum.value, f64::from(optimum.converged), degrees]);
        fits.summaries.extend(test);
        if self.family != Family::Free {
            let own = [optimum.parameters[head], optimum.parameters[head + 1]];
            fits.family.extend(own);
            fits.family
                .extend(self.family.jacobian(own, self.lags).as_flattened());
        }
        fits.classes.extend(objective.class_totals().as_flattened());
        fits.parameters.extend(parameters);
        fits.information.extend(information);
        Ok(())
    }
}
