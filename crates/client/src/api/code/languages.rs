//! How each language is run as a process.

use crate::{Kind, Result};

pub struct Language {
    pub names: &'static [&'static str],
    pub extension: &'static str,
    pub program: &'static str,
    /// Runs the file `$1` so that it can import from the working folder, or exits with 127 and [`MISSING`].
    pub launcher: &'static str,
    /// Its imports resolve from the file's own folder.
    pub in_working_folder: bool,
}

pub const MISSING: &str = "abx: no interpreter";
pub const NEED: &str = r#"need() { command -v "$1" >/dev/null || { echo "abx: no interpreter" >&2; exit 127; }; }; "#;

const LANGUAGES: &[Language] = &[
    Language {
        names: &["python", "python3", "py"],
        extension: "py",
        program: "python3",
        launcher: r#"need python3; PYTHONUNBUFFERED=1 PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH} exec python3 "$1""#,
        in_working_folder: false,
    },
    Language {
        names: &["javascript", "js", "node"],
        extension: "js",
        program: "node",
        launcher: r#"need node; exec node "$1""#,
        in_working_folder: true,
    },
    Language {
        names: &["typescript", "ts"],
        extension: "ts",
        program: "tsx",
        launcher: r#"PATH=$PWD/node_modules/.bin:$PATH
            for runner in tsx bun; do command -v $runner >/dev/null && exec $runner "$1"; done
            node --experimental-transform-types -e '' 2>/dev/null || need tsx
            exec node --experimental-transform-types --no-warnings "$1""#,
        in_working_folder: true,
    },
    Language {
        names: &["shell", "bash", "sh"],
        extension: "sh",
        program: "bash",
        launcher: r#"need bash; exec bash "$1""#,
        in_working_folder: false,
    },
    Language {
        names: &["r"],
        extension: "R",
        program: "Rscript",
        launcher: r#"need Rscript; exec Rscript "$1""#,
        in_working_folder: false,
    },
];

pub fn named(name: &str) -> Result<&'static Language> {
    LANGUAGES.iter().find(|language| language.names.contains(&&*name.to_lowercase())).ok_or_else(|| {
        let known: Vec<_> = LANGUAGES.iter().map(|language| language.names[0]).collect();
        Kind::Value.error(format!("language must be one of {}, got {name:?}", known.join(", ")))
    })
}
