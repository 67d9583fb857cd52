//! The client's log lines, on stderr: its warnings, or what `ABX_LOG` asks for.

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

pub fn start(variable: Option<&str>) {
    let _ = log::set_logger(&Stderr);
    log::set_max_level(if variable.is_some() { abx_client::logging::level_of(variable) } else { LevelFilter::Warn });
}
