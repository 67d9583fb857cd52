use std::{path::PathBuf, sync::Arc};

use crate::{Strings, config::ConfigFiles, transport::Transport};

type Intercept = dyn Fn(Arc<dyn Transport>) -> Arc<dyn Transport> + Send + Sync;

/// The caller's surroundings. They are passed in because a worker's or a test's are not the process's.
#[derive(Clone)]
pub struct Host {
    pub env: Strings,
    pub files: ConfigFiles,
    /// The `abx-native` command. The executable of local sandboxes lies beside it.
    pub executable: PathBuf,
    /// Wraps each transport as it is made.
    pub intercept: Arc<Intercept>,
}

impl Host {
    /// A variable's trimmed value. Blank is unset.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}
