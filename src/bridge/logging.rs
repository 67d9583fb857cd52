//! Hands the client's log lines to each environment that asked for them.

use std::{io::Write, sync::Mutex};

use abx_client::lock;
use log::{LevelFilter, Log, Metadata, Record};
use napi::bindgen_prelude::*;
use napi_derive::napi;

use super::{Bridge, Callback};
use crate::convert::{Js, arg, invalid};

struct Handlers(Mutex<Vec<(LevelFilter, Callback)>>);

static HANDLERS: Handlers = Handlers(Mutex::new(Vec::new()));
/// What `ABX_LOG` prints: once for the process, however many threads have loaded the addon.
static PRINTED: Mutex<LevelFilter> = Mutex::new(LevelFilter::Off);

impl Log for Handlers {
    fn enabled(&self, metadata: &Metadata) -> bool {
        abx_client::logging::is_ours(metadata)
    }

    fn log(&self, record: &Record) {
        let wants = |level: &LevelFilter| self.enabled(record.metadata()) && record.level() <= *level;
        if wants(&lock(&PRINTED)) {
            let line = format!("abx-native {}: {}\n", record.level().as_str().to_lowercase(), record.args());
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
        for (_, handler) in lock(&self.0).iter().filter(|(level, _)| wants(level)) {
            let line = [record.level().as_str().to_lowercase(), record.args().to_string()];
            drop(handler.call::<()>("", line.map(Js::of).into()));
        }
    }

    fn flush(&self) {}
}

pub(super) fn forget(bridge: &Bridge) {
    lock(&HANDLERS.0).retain(|(_, handler)| !std::ptr::eq(&**handler.bridge(), bridge));
}

/// Prints what this value of `ABX_LOG` asks for.
#[napi]
pub fn print_logs(variable: String) {
    *lock(&PRINTED) = abx_client::logging::level_of(Some(&variable));
    install();
}

#[napi(catch_unwind)]
pub fn set_log_handler(env: &Env, handler: Unknown, level: Unknown) -> Result<()> {
    let (handler, level): (Option<Callback>, String) = (arg("handler", handler)?, arg("level", level)?);
    let level = level.to_lowercase().replace("warning", "warn").parse();
    let level = level.map_err(|_| invalid("level must be 'error', 'warn', 'info' or 'debug'"))?;
    forget(&*Bridge::of(env)?);
    lock(&HANDLERS.0).extend(handler.map(|handler| (level, handler)));
    install();
    Ok(())
}

fn install() {
    let _ = log::set_logger(&HANDLERS);
    let printed = *lock(&PRINTED);
    log::set_max_level(lock(&HANDLERS.0).iter().map(|(level, _)| *level).fold(printed, Ord::max));
}
