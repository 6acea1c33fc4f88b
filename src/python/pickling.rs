//! Sending values to workers. The bytes only travel between processes that run the same version;
//! they are never stored.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// What rebuilds a value, and its argument.
pub(super) type Pickled<'py> = (Bound<'py, PyAny>, (Bound<'py, PyBytes>,));

fn garbled(error: postcard::Error) -> PyErr {
    PyRuntimeError::new_err(format!("cannot exchange work with a worker: {error}"))
}

/// The `__reduce__` of an object whose class has a method `restore`.
pub(super) fn reduce<'py>(
    this: &Bound<'py, PyAny>,
    value: &impl Serialize,
) -> PyResult<Pickled<'py>> {
    let bytes = PyBytes::new(this.py(), &postcard::to_stdvec(value).map_err(garbled)?);
    Ok((this.get_type().getattr("restore")?, (bytes,)))
}

pub(super) fn restore<T: DeserializeOwned>(bytes: &[u8]) -> PyResult<T> {
    postcard::from_bytes(bytes).map_err(garbled)
}
