//! Fits many windows of an alignment, each with its own margins, from one table.

use std::ops::Range;

use super::margins::{maximise, stretches};
use super::pairs::{Pairing, Stretch};
use super::{ColumnModel, Columns, PairPass, STRETCH, Tabulator};
use crate::inference::{Objective, WindowFits, WindowModel};
use crate::{Compute, Result};

impl WindowModel {
    /// Fits each range of columns.
    pub fn fit_columns(
        &self,
        compute: &Compute,
        tabulator: &Tabulator,
        columns: &Columns<'_>,
        windows: &[Range<usize>],
    ) -> Result<WindowFits> {
        Self::check(windows, columns.positions.len())?;
        // Windows that touch share a table, for as long as that stays small.
        let mut tasks: Vec<(Range<usize>, Range<usize>)> = Vec::new();
        for (index, window) in windows.iter().enumerate() {
            match tasks.last_mut() {
                Some((members, sites))
                    if (sites.start..=sites.end).contains(&window.start)
                        && sites.end.max(window.end) - sites.start <= STRETCH
                        && members.len() < 256 =>
                {
                    (members.end, sites.end) = (index + 1, sites.end.max(window.end));
                }
                _ => tasks.push((index..index + 1, window.clone())),
            }
        }
        let serial = compute.serial();
        WindowFits::joined(compute.map(tasks, |(members, sites)| {
            let mut fits = self.reserve(members.len());
            let short = (1..=STRETCH).contains(&sites.len());
            let table = short
                .then(|| tabulator.tabulate(&serial, columns.letters, sites))
                .transpose()?;
            let compute = if short { &serial } else { compute };
            for window in &windows[members] {
                if !self.fits(window.len()) {
                    self.skip(
                        &columns.class_totals(window.clone(), self.classes),
                        &mut fits,
                    );
                    continue;
                }
                let curves = match &table {
                    Some(table) => {
                        vec![table.curves(window.clone(), columns.classes, self.classes)]
                    }
                    None => stretches(
                        compute,
                        tabulator,
                        columns,
                        window.clone(),
                        self.classes,
                        |curves| curves,
                    )?,
                };
                let margins = maximise(compute, tabulator, columns, window.clone(), &curves);
                let sums = match &curves[..] {
                    [curves] => {
                        let pairing = dispatch!(
                            compute,
                            Pairing::new(
                                tabulator,
                                &margins.parameters,
                                self.lags,
                                window.len() as u64
                            )
                        );
                        let stretch = Stretch {
                            columns,
                            sites: window.clone(),
                            partners: 0,
                            curves,
                            rank: 0,
                        };
                        dispatch!(compute, Pairing::sums(&pairing, &stretch))
                    }
                    _ => {
                        let mut pass = PairPass::new(
                            compute.clone(),
                            tabulator.clone(),
                            margins.parameters,
                            self.lags,
                            window.len() as u64,
                        );
                        pass.add_within(columns, window.clone(), 0)?;
                        pass.finish().1
                    }
                };
                let model = ColumnModel::new(compute.clone(), sums, [[0.0; 2]; 2]);
                let objective: &dyn Objective = &model;
                let mut optimum = objective.maximise(self.family, None);
                optimum.converged &= margins.converged;
                self.record(
                    objective,
                    &optimum,
                    |parameters, _| Ok(model.variability(parameters)),
                    &mut fits,
                )?;
            }
            Ok(fits)
        }))
    }
}
