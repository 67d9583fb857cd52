use serde_json::Value;

use super::{Field, Time, model, words};

words!(ChunkType { Stdout = "stdout", Stderr = "stderr", Exit = "exit" });
words!(FileType { File = "file", Directory = "directory" });
words!(WatchEventType { Created = "created", Modified = "modified", Deleted = "deleted", Renamed = "renamed" });

model!(ProcessResult {
    stdout: String = String::new(),
    stderr: String = String::new(),
    exit_code: i32 = 0,
    execution_time: f64 = 0.0,
    // Written only when set, so that an ordinary result has the four fields that the `abx` CLI prints.
    #[serde(skip_serializing_if = "Option::is_none")]
    signal: Option<String> = None,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool = false,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    out_of_memory: bool = false,
});

model!(CodeResult {
    stdout: String = String::new(),
    stderr: String = String::new(),
    exit_code: i32 = 0,
    execution_time: f64 = 0.0,
    text: String = String::new(),
    output_files: Vec<Value> = Vec::new(),
});

model!(CommandResult {
    stdout: String = String::new(),
    stderr: String = String::new(),
    exit_code: i32 = 0,
    execution_time: f64 = 0.0,
    value: Value = Value::Null,
});

model!(ProcessChunk {
    r#type: ChunkType,
    data: String = String::new(),
    exit_code: Option<i32> = None,
    pid: Option<u64> = None,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool = false,
    timestamp: Option<Time> = None,
});

model!(ProcessInfo { pid: ProcessId, command: String = String::new(), status: String = "running".into() });

model!(FileInfo {
    name: String,
    path: String,
    r#type: FileType = FileType::File,
    size: u64 = 0,
    modified: Option<Time> = None,
});

model!(WatchEvent {
    r#type: WatchEventType,
    path: String,
    old_path: Option<String> = None,
    timestamp: Option<Time> = None,
});

model!(
    /// What a sandbox is using now. Sizes are bytes.
    Metrics {
        cpu_count: u32,
        cpu_used_pct: f64 = 0.0,
        mem_total: Option<u64> = None,
        mem_used: Option<u64> = None,
        disk_total: Option<u64> = None,
        disk_used: Option<u64> = None,
    }
);

/// A process as a server or a caller names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(untagged)]
pub enum ProcessId {
    Number(u64),
    /// A tag, or a pid in digits.
    Text(String),
}

impl Field for ProcessId {
    const EXPECTED: &str = "a whole number or a string";

    fn read(value: &Value) -> Option<Self> {
        String::read(value).map(Self::Text).or_else(|| u64::read(value).map(Self::Number))
    }
}
