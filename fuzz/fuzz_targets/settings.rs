//! Any `.env` or `config.toml` either loads, or gives an error that names the file.
#![no_main]

use std::{
    fs,
    sync::{Arc, LazyLock},
};

use abx_client::{
    Host,
    config::{ConfigFiles, Overrides, TransportConfig},
};
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let path = FILE.path();
    fs::write(path, data).unwrap();
    let as_dotenv = ConfigFiles { project_env: path.into(), ..ConfigFiles::default() };
    let as_toml = ConfigFiles { toml: path.into(), ..ConfigFiles::default() };
    for files in [as_dotenv, as_toml] {
        let host = Host { env: [].into(), files, executable: "".into(), intercept: Arc::new(|transport| transport) };
        if let Err(error) = TransportConfig::load(&Overrides::new(), &host) {
            assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
        }
    }
});
