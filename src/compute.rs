//! The threads and vector instructions that a job runs on.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::available_parallelism;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde::{Deserialize, Serialize};

use crate::{Error, Kernel, Result};

/// Where work runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Compute {
    /// A worker on another machine has its own processor.
    #[serde(skip, default = "Kernel::best")]
    kernel: Kernel,
    threads: usize,
    #[serde(skip)]
    stop: Option<Arc<AtomicBool>>,
}

impl Compute {
    /// Uses up to `threads` threads, or with 0 one for each core. They start when a job needs them.
    pub fn new(threads: usize, kernel: Kernel) -> Result<Self> {
        if !Kernel::available().contains(&kernel) {
            return Err(Error::Invalid(format!(
                "this processor cannot run the {} kernels",
                kernel.name()
            )));
        }
        static CORES: LazyLock<usize> =
            LazyLock::new(|| available_parallelism().map_or(1, usize::from));
        let threads = if threads == 0 { *CORES } else { threads };
        Ok(Self {
            kernel,
            threads,
            stop: None,
        })
    }

    /// The calling thread alone, with the same instructions.
    pub fn serial(&self) -> Self {
        Self {
            threads: 1,
            ..self.clone()
        }
    }

    /// The same, but long jobs give up soon after `stop` is set.
    pub fn until(&self, stop: Arc<AtomicBool>) -> Self {
        Self {
            stop: Some(stop),
            ..self.clone()
        }
    }

    /// An error if the job has been asked to stop.
    pub(crate) fn check(&self) -> Result<()> {
        match &self.stop {
            Some(stop) if stop.load(Ordering::Relaxed) => Err(Error::Interrupted),
            _ => Ok(()),
        }
    }

    /// Runs a job on one of the pool's threads, from which its many short maps start sooner.
    pub(crate) fn enter<T: Send>(&self, job: impl FnOnce() -> T + Send) -> T {
        let outside = self.threads > 1 && rayon::current_thread_index().is_none();
        match outside.then(|| pool(self.threads)).flatten() {
            Some(pool) => pool.install(job),
            None => job(),
        }
    }

    /// The instruction set, which this processor is known to have.
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }

    /// The most threads that a job uses.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Maps `items` in parallel and keeps their order, so that sums can be taken in a fixed one.
    pub(crate) fn map<I: Send, T: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(I) -> T + Send + Sync,
    ) -> Vec<T> {
        if self.threads == 1 {
            return items.into_iter().map(work).collect();
        }
        let items: Vec<I> = items.into_iter().collect();
        if items.len() <= 1 {
            return items.into_iter().map(work).collect();
        }
        self.enter(|| match rayon::current_thread_index() {
            Some(_) => items.into_par_iter().with_max_len(1).map(work).collect(),
            None => items.into_iter().map(work).collect(),
        })
    }
}

#[cfg(test)]
impl Default for Compute {
    fn default() -> Self {
        Self {
            kernel: Kernel::best(),
            threads: 1,
            stop: None,
        }
    }
}

/// The shared pool of this size, or `None` if the system will start no more threads.
fn pool(threads: usize) -> Option<Arc<ThreadPool>> {
    static LAST: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let build = || {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build();
        pool.ok().map(Arc::new)
    };
    // Never wait: a forked child inherits the lock, but not the thread that held it.
    let Ok(mut last) = LAST.try_lock() else {
        return build();
    };
    let process = std::process::id();
    match last.take() {
        // The parent's workers do not exist here, so its pool can be neither used nor dropped.
        Some((owner, pool)) if owner != process => std::mem::forget(pool),
        Some((_, pool)) if pool.current_num_threads() == threads => *last = Some((process, pool)),
        _ => {}
    }
    if last.is_none() {
        *last = Some((process, build()?));
    }
    last.as_ref().map(|(_, pool)| Arc::clone(pool))
}
