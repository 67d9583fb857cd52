//! A folder's contents as a tar archive, and back.

mod exclusions;
mod pack;
mod unpack;
mod writers;

pub use exclusions::Exclusions;
pub use pack::pack;
pub use unpack::unpack;
