//! Alignments on trees.

use numpy::{
    IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyReadwriteArray2,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::model::{Matrix, Vector, variability};
use super::simulate::RateProcess;
use super::{InputError, PyCompute, interruptible};
use crate::phylo::{
    self, Alphabet, Bootstrap, Exchange, Frequencies, Gamma, Letters, Likelihood, Model, Patterns,
    Tree, TreeFit,
};
use crate::simulate::SequenceSimulator;

/// The number of tips, each node's parent, and each branch's length.
#[derive(FromPyObject, IntoPyObject)]
pub(super) struct Shape(usize, Vec<usize>, Vec<f64>);

impl Shape {
    pub(super) fn tree(self) -> PyResult<Tree> {
        Ok(Tree::new(self.0, self.1, self.2)?)
    }
}

/// The fields of `ratescape.phylo.model.Numbers`.
#[derive(FromPyObject)]
pub(super) struct Numbers {
    exchange: String,
    values: Vec<f64>,
    fitted: bool,
    frequencies: Vec<f64>,
    source: String,
    categories: usize,
    alpha: f64,
    alpha_fitted: bool,
}

impl Numbers {
    pub(super) fn alphabet(&self) -> Alphabet {
        alphabet(self.frequencies.len() == 20)
    }

    pub(super) fn model(self) -> Model {
        Model {
            exchange: match self.exchange.as_str() {
                "hky" => Exchange::Hky,
                "tn93" => Exchange::Tn93,
                "f84" => Exchange::F84,
                _ => Exchange::Each,
            },
            values: self.values,
            fitted: self.fitted,
            frequencies: self.frequencies,
            source: match self.source.as_str() {
                "counted" => Frequencies::Counted,
                "fitted" => Frequencies::Fitted,
                _ => Frequencies::Given,
            },
            gamma: Gamma {
                categories: self.categories,
                alpha: self.alpha,
                fitted: self.alpha_fitted,
            },
        }
    }
}

pub(super) fn alphabet(protein: bool) -> Alphabet {
    if protein {
        Alphabet::Protein
    } else {
        Alphabet::Dna
    }
}

pub(super) fn letters<'a>(
    text: &'a PyReadonlyArray2<'_, u8>,
    protein: bool,
) -> PyResult<Letters<'a>> {
    if !text.is_c_contiguous() || text.shape()[0] == 0 {
        return Err(InputError::new_err(
            "the letters must be one sequence after another",
        ));
    }
    Ok(Letters {
        alphabet: alphabet(protein),
        text: text.as_slice()?,
        tips: text.shape()[0],
    })
}

/// The tree; the model's values, frequencies and alpha; the log-likelihood; and convergence.
pub(super) type Fitted = (Shape, (Vec<f64>, Vec<f64>, f64), f64, bool);

pub(super) fn fitted(
    TreeFit {
        tree,
        model,
        value,
        converged,
    }: TreeFit,
) -> Fitted {
    let shape = Shape(tree.tips(), tree.parents().to_vec(), tree.lengths);
    (
        shape,
        (model.values, model.frequencies, model.gamma.alpha),
        value,
        converged,
    )
}

#[pyclass(name = "Patterns", frozen)]
pub(super) struct PyPatterns(pub Patterns);

#[pymethods]
impl PyPatterns {
    #[new]
    fn new(
        py: Python<'_>,
        text: PyReadonlyArray2<'_, u8>,
        protein: bool,
        rates: Option<PyReadonlyArray1<'_, f64>>,
    ) -> PyResult<Self> {
        let (letters, rates) = (
            letters(&text, protein)?,
            rates.as_ref().map(|rates| rates.as_slice()).transpose()?,
        );
        Ok(Self(py.detach(|| Patterns::new(letters, rates))?))
    }

    fn frequencies(&self) -> Vec<f64> {
        self.0.frequencies()
    }

    fn coverage(&self) -> (Vec<f64>, f64) {
        self.0.coverage()
    }

    fn fit(
        &self,
        py: Python<'_>,
        compute: &PyCompute,
        tree: Shape,
        model: Numbers,
        held: bool,
    ) -> PyResult<Fitted> {
        let (tree, model) = (tree.tree()?, model.model());
        interruptible(py, compute, |compute| {
            phylo::fit(compute, &self.0, &tree, &model, held)
        })
        .map(fitted)
    }

    /// The first steps of a fit.
    fn sketch(
        &self,
        py: Python<'_>,
        compute: &PyCompute,
        tree: Shape,
        model: Numbers,
    ) -> PyResult<Fitted> {
        let (tree, model) = (tree.tree()?, model.model());
        let job = |compute: &_| phylo::sketch(compute, &self.0, &tree, &model);
        interruptible(py, compute, job).map(fitted)
    }

    /// From these very lengths and values, and only as far as a bootstrap needs.
    fn refit(
        &self,
        py: Python<'_>,
        compute: &PyCompute,
        tree: Shape,
        model: Numbers,
    ) -> PyResult<Fitted> {
        let (tree, model) = (tree.tree()?, model.model().counted(&self.0));
        let job = |compute: &_| phylo::refine(compute, &self.0, &tree, &model, false, phylo::ROUGH);
        interruptible(py, compute, job).map(fitted)
    }

    fn search(
        &self,
        py: Python<'_>,
        compute: &PyCompute,
        model: Numbers,
    ) -> PyResult<(Fitted, usize)> {
        let model = model.model();
        let (found, sites) = interruptible(py, compute, |compute| {
            phylo::search(compute, &self.0, &model)
        })?;
        Ok((fitted(found), sites))
    }

    fn log_likelihoods<'py>(
        &self,
        py: Python<'py>,
        compute: &PyCompute,
        tree: Shape,
        model: Numbers,
    ) -> PyResult<Vector<'py>> {
        let (tree, process) = (tree.tree()?, model.model().process());
        Ok(py
            .detach(|| Likelihood::of_sites(&compute.0, &self.0, &tree, &process))?
            .into_pyarray(py))
    }

    /// J, the gradient and the sums of squared scores.
    fn information<'py>(
        &self,
        py: Python<'py>,
        compute: &PyCompute,
        tree: Shape,
        model: Numbers,
    ) -> PyResult<[Vector<'py>; 3]> {
        let (tree, model) = (tree.tree()?, model.model());
        let found = interruptible(py, compute, |compute| {
            phylo::information(compute, &self.0, &tree, &model)
        })?;
        Ok(found.map(|values| values.into_pyarray(py)))
    }

    /// The gradient and the sums of squared scores, with the model's coordinates shifted.
    fn gradient<'py>(
        &self,
        py: Python<'py>,
        compute: &PyCompute,
        tree: Shape,
        model: Numbers,
        shift: Vec<f64>,
    ) -> PyResult<[Vector<'py>; 2]> {
        let (tree, model) = (tree.tree()?, model.model());
        let found = py.detach(|| phylo::gradient(&compute.0, &self.0, &tree, &model, &shift))?;
        Ok(found.map(|values| values.into_pyarray(py)))
    }

    /// K and its degrees of freedom.
    fn variability<'py>(
        &self,
        py: Python<'py>,
        compute: &PyCompute,
        tree: Shape,
        model: Numbers,
    ) -> PyResult<(Matrix<'py>, f64)> {
        let (tree, model) = (tree.tree()?, model.model());
        let job = |compute: &_| phylo::variability(compute, &self.0, &tree, &model);
        variability(py, interruptible(py, compute, job)?)
    }
}

/// For each byte, whether it says nothing of the state.
#[pyfunction]
pub(super) fn missing_letters(protein: bool) -> [bool; 256] {
    let alphabet = alphabet(protein);
    alphabet.codes().map(|code| code == alphabet.missing())
}

#[pyfunction]
pub(super) fn count_substitutions(
    py: Python<'_>,
    compute: &PyCompute,
    text: PyReadonlyArray2<'_, u8>,
    protein: bool,
    tree: Shape,
    mut counts: PyReadwriteArray1<'_, u32>,
    mut exposures: PyReadwriteArray1<'_, f64>,
) -> PyResult<()> {
    let (letters, tree) = (letters(&text, protein)?, tree.tree()?);
    let (counts, exposures) = (counts.as_slice_mut()?, exposures.as_slice_mut()?);
    Ok(py.detach(|| phylo::count_substitutions(&compute.0, letters, &tree, counts, exposures))?)
}

#[pyfunction]
pub(super) fn gamma_rates(alpha: f64, categories: usize) -> Vec<f64> {
    phylo::gamma_rates(alpha, categories)
}

#[pyfunction]
pub(super) fn simulate_sequences(
    py: Python<'_>,
    compute: &PyCompute,
    seed: u64,
    tree: Shape,
    model: Numbers,
    rates: PyReadonlyArray1<'_, f64>,
    mut text: PyReadwriteArray2<'_, u8>,
) -> PyResult<()> {
    let (tree, rates, text) = (tree.tree()?, rates.as_slice()?, text.as_slice_mut()?);
    let simulator = SequenceSimulator::new(&tree, model.alphabet(), model.model().spectrum());
    interruptible(py, compute, |compute| {
        simulator.fill(compute, seed, rates, text)
    })
}

/// The fields of `ratescape.phylo.resampling.Design`.
#[derive(FromPyObject)]
pub(super) struct Design {
    tree: Shape,
    sites: usize,
    model: Numbers,
    process: RateProcess,
    refit: Numbers,
    searched: bool,
    seed: u64,
}

/// The lengths of each replicate in turn, and the number that did not converge.
#[pyfunction]
pub(super) fn bootstrap<'py>(
    py: Python<'py>,
    compute: &PyCompute,
    design: Design,
    first: u64,
    end: u64,
) -> PyResult<(Vector<'py>, usize)> {
    let bootstrap = Bootstrap {
        tree: &design.tree.tree()?,
        sites: design.sites,
        alphabet: design.model.alphabet(),
        model: &design.model.model(),
        xi: design.process.0,
        components: &design.process.components(),
        refit: &design.refit.model(),
        searched: design.searched,
        seed: design.seed,
    };
    let replicates = interruptible(py, compute, |compute| bootstrap.run(compute, first..end))?;
    let unconverged = replicates
        .iter()
        .filter(|replicate| !replicate.converged)
        .count();
    let lengths: Vec<f64> = replicates
        .into_iter()
        .flat_map(|replicate| replicate.lengths)
        .collect();
    Ok((lengths.into_pyarray(py), unconverged))
}

/// The letters of some texts, where those of each end, and the signs among them.
type Joined<'py> = (Bound<'py, numpy::PyArray1<u8>>, Vec<usize>, Vec<u8>);

#[pyfunction]
pub(super) fn joined_letters<'py>(
    py: Python<'py>,
    texts: Vec<PyReadonlyArray1<'_, u8>>,
) -> PyResult<Joined<'py>> {
    let texts = texts.iter().map(|text| text.as_slice());
    let (letters, ends, signs) = phylo::joined_letters(&texts.collect::<Result<Vec<_>, _>>()?);
    Ok((letters.into_pyarray(py), ends, signs))
}
