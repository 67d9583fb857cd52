//! `/metrics`: what the sandbox's own processes and home use, out of what they may use.

use std::{
    cell::Cell,
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Instant, SystemTime},
};

use abx_wire::Status;
use http::StatusCode;

use crate::{
    Settings,
    failure::failed,
    message::{self, Response},
    process::family,
    runtime::blocking,
};

/// When processor time was last read, and the ticks used by then.
pub struct Meter(Cell<(Instant, u64)>);

impl Default for Meter {
    fn default() -> Self {
        Self(Cell::new((Instant::now(), 0)))
    }
}

impl Meter {
    pub async fn report(&self, settings: &'static Settings) -> Result<Response, Status> {
        let (members, disk, disk_used) = blocking(|| {
            let disk =
                rustix::fs::statvfs(&settings.home).map_err(|error| failed("error measuring the disk", error))?;
            Ok((family::of(rustix::process::getpid()), disk, space_used(&settings.home)))
        })
        .await?;
        let cores = rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count());
        let ticks = members.iter().map(|member| member.cpu_ticks).sum();
        let (since, earlier_ticks) = self.0.replace((Instant::now(), ticks));
        let available =
            since.elapsed().as_secs_f64() * f64::from(cores) * rustix::param::clock_ticks_per_second() as f64;
        let share = (ticks.saturating_sub(earlier_ticks) as f64 / available).min(1.0);
        let machine = rustix::system::sysinfo();
        let limit = crate::supervisor::memory_mib().map_or(u64::MAX, |mib| mib.saturating_mul(1 << 20));
        let mem_total = limit.min(machine.totalram * u64::from(machine.mem_unit));
        let mem_used =
            members.iter().map(|member| member.resident_pages).sum::<u64>() * rustix::param::page_size() as u64;
        let report = serde_json::json!({
            "ts": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            "cpu_count": cores,
            "cpu_used_pct": (share * 10_000.0).round() / 100.0,
            "mem_total_mib": mem_total >> 20,
            "mem_used_mib": mem_used >> 20,
            "mem_total": mem_total,
            "mem_used": mem_used,
            // The page cache is the machine's: no share of it can be put down to one sandbox.
            "mem_cache": 0,
            "disk_used": disk_used,
            "disk_total": disk_used + disk.f_bavail * disk.f_frsize,
        });
        Ok(message::json(StatusCode::OK, &report))
    }
}

fn space_used(home: &Path) -> u64 {
    let (mut folders, mut blocks) = (vec![home.to_owned()], home.metadata().map_or(0, |home| home.blocks()));
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            blocks += metadata.blocks();
            if metadata.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    blocks * 512
}
