//! How much of what a server sends is ever held.

/// A reply, a download or a command's output that is kept whole in memory.
pub const MAX_BUFFERED_BYTES: usize = 256 << 20;

/// How much of a failed reply's body is read.
pub const MAX_ERROR_BODY_BYTES: usize = 64 << 10;

/// Frames decoded at a time, so that no batch holds up the caller's thread.
pub const MAX_BATCH_ITEMS: usize = 4096;

/// How far a process may run ahead of its reader.
pub const MAX_UNREAD_BYTES: usize = 1 << 20;

/// How much of each output stream is kept for the result once a reader takes the chunks.
pub const KEPT_WHILE_READING_BYTES: usize = 1 << 20;

/// Values in one JSON reply or frame. Each takes far more memory parsed than written.
pub const MAX_JSON_VALUES: usize = 1_000_000;

/// Entries in one listing.
pub const MAX_LISTING_ENTRIES: usize = 600_000;

/// The largest streamed upload that is kept as it goes, so that it can be retried.
pub const MAX_RESENT_BYTES: u64 = 16 << 20;
