//! Every bound on what a request may bring, or make the daemon hold.

use std::time::Duration;

/// One RPC message, or the body of `/files/compose`. Uploads are bounded by the disk alone.
pub const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// The headers of one part of a multipart upload.
pub const MAX_PART_HEADER_BYTES: usize = 16 << 10;
/// Files in one multipart upload.
pub const MAX_UPLOAD_FILES: usize = 100_000;
/// A file's metadata: its attributes' names and values together.
pub const MAX_METADATA_BYTES: usize = 4096;
/// A file that reports no size, as those of `/proc` do, is read whole before it is sent.
pub const MAX_UNSIZED_FILE_BYTES: usize = 16 << 20;
/// Entries in one listing.
pub const MAX_LISTED_ENTRIES: usize = 500_000;
/// Folders within folders that a listing, or a move between mounts, descends.
pub const MAX_TREE_DEPTH: u32 = 256;
/// Events that a watcher keeps for `GetWatcherEvents`.
pub const MAX_WATCHER_EVENTS: usize = 100_000;
/// File calls in progress, uploads included. More wait their turn.
pub const MAX_FILE_THREADS: usize = 256;

/// The most that is read at once from a pipe or a file, and the backlog at which a reader sets the pace.
pub const CHUNK_BYTES: usize = 256 << 10;
/// How far one reader of a process may fall behind another before the other waits for it.
pub const MAX_LAG_BYTES: usize = 8 << 20;
/// A reader that far behind is cut off once it has read nothing for this long.
pub const MAX_STALL: Duration = Duration::from_secs(2);

/// How long `Connect` still reports an exit.
pub const EXIT_RETENTION: Duration = Duration::from_secs(30);
pub const MAX_RETAINED_EXITS: usize = 65_536;
/// How long the rest of a refused request is read, so that its sender gets to see the refusal.
pub const MAX_LINGER: Duration = Duration::from_secs(30);
