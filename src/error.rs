//! What can be wrong with a caller's input.

/// A result whose error is [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Input that the kernels refuse.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// A batch of rows breaks a rule. The caller knows where the rows came from, and says which.
    #[error("a batch of rows has {0}")]
    Rows(&'static str),
    /// The table of distinct pairs would not fit in memory.
    #[error("the counts form over {0} distinct pairs; fit fewer lags, or fewer sites at a time")]
    TooManyPairs(usize),
    /// Any other input is not valid.
    #[error("{0}")]
    Invalid(String),
    /// A file cannot be read, or breaks its format. The message names it.
    #[error("{0}")]
    File(String),
    /// The caller asked for the work to stop.
    #[error("interrupted")]
    Interrupted,
}
