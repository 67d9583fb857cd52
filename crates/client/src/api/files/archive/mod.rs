//! A folder's contents as a tar archive, and back.

mod exclusions;
mod pack;
mod plan;
mod unpack;
mod writers;

pub use exclusions::Exclusions;
pub use pack::pack;
pub use plan::{stages, walk};
pub use unpack::unpack;
