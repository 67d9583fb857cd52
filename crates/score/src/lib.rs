//! What scorers compute and ask of models, and the statistics of a run. What JS defines, such as case, stays in JS.

mod embeddings;
mod judge;
mod measures;
mod provider;
mod service;
mod statistics;
mod verdict;

pub use embeddings::{Embedder, EmbeddingFailure};
pub use judge::{Judge, JudgeSettings};
pub use measures::{cosine, edit_distance};
pub use provider::{Access, Provider};
pub use statistics::Summary;
pub use verdict::Verdict;
