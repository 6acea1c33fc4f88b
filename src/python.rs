//! The private extension module `ratescape._core`. It converts arguments, and calls the kernels.

mod batch;
mod columns;
mod counts;
mod maf;
mod model;
mod passes;
mod phylo;
mod pickling;
mod profiles;
mod simulate;
mod windows;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::{Compute, Error, Kernel};

// A window's fit makes a hundred small allocations, which cost a sixth of it with glibc's malloc.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pyo3::import_exception!(ratescape.errors, InputError);
pyo3::create_exception!(
    _core,
    RowsError,
    PyValueError,
    "A batch breaks a rule; Python finds the row."
);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Rows(_) => RowsError::new_err(error.to_string()),
            _ => InputError::new_err(error.to_string()),
        }
    }
}

#[pyclass(name = "Compute", frozen)]
struct PyCompute(Compute);

#[pymethods]
impl PyCompute {
    #[new]
    fn new(threads: usize, kernel: Option<&str>) -> PyResult<Self> {
        let kernel = match kernel {
            None => Kernel::best(),
            Some(name) => *Kernel::available()
                .iter()
                .find(|kernel| kernel.name() == name)
                .ok_or_else(|| {
                    InputError::new_err(format!(
                        "RATESCAPE_KERNEL is {name:?}; this processor runs {}",
                        kernels().join(", ")
                    ))
                })?,
        };
        Ok(Self(Compute::new(threads, kernel)?))
    }

    #[getter]
    fn threads(&self) -> usize {
        self.0.threads()
    }
}

/// Runs a long job beside the interpreter, which can then answer Ctrl-C and ask it to stop.
fn interruptible<T: Send>(
    py: Python<'_>,
    compute: &PyCompute,
    job: impl FnOnce(&Compute) -> crate::Result<T> + Send,
) -> PyResult<T> {
    let stop = Arc::new(AtomicBool::new(false));
    let compute = compute.0.until(Arc::clone(&stop));
    py.detach(|| {
        std::thread::scope(|scope| {
            let (finished, waiting) = mpsc::channel::<()>();
            let worker = std::thread::Builder::new()
                .stack_size(8 << 20)
                .spawn_scoped(scope, move || {
                    let _hangs_up_when_done = finished;
                    job(&compute)
                })?;
            while waiting.recv_timeout(Duration::from_millis(50))
                == Err(mpsc::RecvTimeoutError::Timeout)
            {
                Python::attach(|py| py.check_signals())
                    .inspect_err(|_| stop.store(true, Ordering::Relaxed))?;
            }
            Ok(worker
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
        })
    })
}

#[pyfunction]
fn kernels() -> Vec<&'static str> {
    Kernel::available()
        .iter()
        .map(|kernel| kernel.name())
        .collect()
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::columns::{PySmoother, PyTabulator, fit_chain, rate_regions};
    #[pymodule_export]
    use super::counts::log_pmf;
    #[pymodule_export]
    use super::maf::{MafColumns, MafIndex, survey_maf};
    #[pymodule_export]
    use super::model::PairModel;
    #[pymodule_export]
    use super::passes::{
        PyExposureSurvey, PyMarginPass, PyPairCounter, PyPairPass, PyScoreCollector,
    };
    #[pymodule_export]
    use super::phylo::{
        PyPatterns, bootstrap, count_substitutions, gamma_rates, joined_letters, missing_letters,
        simulate_sequences,
    };
    #[pymodule_export]
    use super::profiles::{PyBasis, PyCurves, replicate_regions, structure};
    #[pymodule_export]
    use super::simulate::simulate;
    #[pymodule_export]
    use super::windows::WindowFitter;
    #[pymodule_export]
    use super::{PyCompute, RowsError, kernels};
    #[pymodule_export]
    const MAX_COUNT: u32 = crate::counts::MAX_COUNT;
    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const MAX_LAGS: usize = crate::counts::MAX_LAGS;
    #[pymodule_export]
    const MAX_CLASSES: usize = crate::counts::MAX_CLASSES;
}
