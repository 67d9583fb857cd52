//! `ABX_LOG`: the client's log lines, on stderr.

use log::{LevelFilter, Log, Metadata, Record};

struct Stderr;

impl Log for Stderr {
    fn enabled(&self, metadata: &Metadata) -> bool {
        abx_client::logging::is_ours(metadata)
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            crate::output::note(&format!("abx-native {}: {}", record.level().as_str().to_lowercase(), record.args()));
        }
    }

    fn flush(&self) {}
}

pub fn start(level: LevelFilter) {
    let _ = log::set_logger(&Stderr);
    log::set_max_level(level);
}
