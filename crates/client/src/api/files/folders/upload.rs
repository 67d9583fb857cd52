use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use futures_util::{
    FutureExt,
    future::{join_all, try_join_all},
};
use tokio::sync::Mutex;

use super::{FolderOptions, spool::Spool};
use crate::{
    Result,
    api::{
        Files,
        files::{
            archive::{self, Exclusions},
            disk,
        },
    },
    transport::OnProgress,
};

impl Files {
    /// Nothing is unpacked until all of the folder has been sent.
    pub async fn upload_dir(&self, local: PathBuf, remote: &str, options: FolderOptions) -> Result<()> {
        let (commands, exclusions) = (self.commands()?, Exclusions::new(&options.exclude)?);
        let root = local.clone();
        let entries = disk::to_its_end(move |wanted| archive::walk(&root, &exclusions, wanted)).await?;
        self.make_dir(remote).await?;
        let folder = self.resolve_folder(remote).await?;

        let total = Arc::default();
        let send = |entries: Vec<_>| {
            let local = local.clone();
            let archive = disk::produced_by(None, move |outlet| archive::pack(&local, &entries, outlet));
            let share = options.on_progress.clone().map(|report| adding_to(Arc::clone(&total), report));
            Spool::send(self, &folder, archive.observed(share))
        };
        let stages = archive::stages(entries).into_iter().map(|stage| try_join_all(stage.into_iter().map(send)));
        for spools in try_join_all(stages).await? {
            // One failure must not stop another `tar` halfway through a file.
            join_all(spools.into_iter().map(|spool| spool.unpack(commands, remote)))
                .await
                .into_iter()
                .collect::<Result<()>>()?;
        }
        Ok(())
    }
}

/// Reports one body's progress as that of the `total`, which several share.
fn adding_to(total: Arc<Mutex<u64>>, report: OnProgress) -> OnProgress {
    let counted = AtomicU64::new(0);
    Arc::new(move |moved, _| {
        let (more, total, report) = (moved - counted.swap(moved, Relaxed), total.clone(), report.clone());
        async move {
            let mut total = total.lock().await;
            *total += more;
            report(*total, None).await
        }
        .boxed()
    })
}
