//! Reads each place that settings come from.

use std::{
    collections::{BTreeMap, HashMap},
    io::ErrorKind,
    path::Path,
};

use serde_json::{Map, Value};

use super::{ConfigFiles, Overrides};
use crate::{Error, Host, Kind, Result};

pub const ALIBABA_VARIABLES: &[(&str, &str)] = &[
    ("api_url", "ABX_SANDBOX_BASE_URL"),
    ("domain", "ABX_SANDBOX_DOMAIN"),
    ("region", "ALIBABA_CLOUD_REGION_ID"),
    ("api_key", "ABX_SANDBOX_API_KEY"),
    ("access_key_id", "ALICLOUD_ACCESS_KEY_ID"),
    ("access_key_secret", "ALICLOUD_ACCESS_KEY_SECRET"),
    ("http_timeout", "ABX_HTTP_TIMEOUT"),
];

const TOML_SPELLINGS: &[(&str, &str)] =
    &[("api_url", "sandbox_base_url"), ("api_url", "api_base_url"), ("domain", "sandbox_domain")];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Overrides,
    Environment,
    Project,
    User,
}

pub struct Source {
    pub origin: Origin,
    pub values: Map<String, Value>,
    /// Lines that cannot be read, which matter only if no stronger source has the key.
    pub broken: BTreeMap<&'static str, Error>,
    /// Where in the source each key stands: a variable's name, or a line.
    places: HashMap<String, String>,
}

impl Source {
    fn new(origin: Origin) -> Self {
        Self { origin, values: Map::new(), broken: BTreeMap::new(), places: HashMap::new() }
    }

    /// Blank and null are unset.
    fn set(&mut self, key: &str, value: Value, place: String) {
        let value = value.as_str().map(|text| text.trim().into()).unwrap_or(value);
        if !value.is_null() && value != "" {
            self.values.insert(key.into(), value);
            self.places.insert(key.into(), place);
        }
    }

    pub fn overrides(overrides: &Overrides) -> Self {
        let mut source = Self::new(Origin::Overrides);
        for (key, value) in overrides {
            source.set(key, value.clone(), String::new());
        }
        source
    }

    pub fn environment(host: &Host, variables: &[(&'static str, &str)]) -> Self {
        let mut source = Self::new(Origin::Environment);
        for &(key, name) in variables {
            source.set(key, host.var(name).into(), name.into());
        }
        source
    }

    pub fn files(files: &ConfigFiles) -> Result<Vec<Self>> {
        let mut sources = Vec::new();
        // Run from `~/.abx`, the project's file is the user's own.
        if !files.user_envs.contains(&files.project_env) {
            sources.push(Self::dotenv(&files.project_env, Origin::Project)?);
        }
        for path in &files.user_envs {
            sources.push(Self::dotenv(path, Origin::User)?);
        }
        sources.push(Self::toml(&files.toml)?);
        Ok(sources)
    }

    /// Parses only the lines that set our variables. The rest belong to other programs, in their own dialects.
    fn dotenv(path: &Path, origin: Origin) -> Result<Self> {
        let mut source = Self::new(origin);
        for (number, line) in (1..).zip(read(path)?.replace("\r\n", "\n").split(['\r', '\n'])) {
            let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && !"_#.-".contains(c));
            let first = words.find(|word| !word.is_empty() && *word != "export");
            let Some(&(key, name)) = ALIBABA_VARIABLES.iter().find(|(_, name)| Some(*name) == first) else { continue };
            let place = at(path, number);
            // The last line for a name counts, even a blank one.
            source.values.remove(key);
            source.broken.remove(key);
            match dotenv_value(line) {
                Ok(value) => source.set(key, value.into(), place),
                Err(problem) => {
                    drop(source.broken.insert(key, Kind::Value.error(format!("{place}: {name} {problem}"))))
                }
            }
        }
        Ok(source)
    }

    fn toml(path: &Path) -> Result<Self> {
        let text = read(path)?;
        let line_of = |offset: usize| 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        let root: Value = toml::from_str(&text).map_err(|error| {
            // Its Display would quote the line, which may hold a key.
            let place = at(path, error.span().map_or(1, |span| line_of(span.start)));
            Kind::Value.error(format!("{place}: invalid TOML: {}", error.message()))
        })?;
        let spans = toml::de::DeTable::parse(&text).map_err(Error::internal)?;
        let place = |keys: &[&str]| {
            let first = spans.get_ref().get(keys[0]);
            let value = keys[1..].iter().fold(first, |value, key| value?.get_ref().get(key));
            at(path, value.map_or(1, |value| line_of(value.span().start)))
        };

        let mut source = Self::new(Origin::User);
        let section: &[&str] = if root["transport"].is_object() { &["transport"] } else { &[] };
        let table = section.iter().fold(&root, |table, key| &table[key]);
        for (key, value) in table.as_object().into_iter().flatten() {
            source.set(key, value.clone(), place(&[section, &[key]].concat()));
        }
        for &(key, spelling) in TOML_SPELLINGS {
            if !source.values.contains_key(key) {
                source.set(key, table[spelling].clone(), place(&[section, &[spelling]].concat()));
            }
        }
        let region = ["providers", "alicloud-express", "region"];
        source.set("region", region.iter().fold(&root, |table, key| &table[key]).clone(), place(&region));
        Ok(source)
    }

    pub fn places(&self) -> impl Iterator<Item = (String, String)> {
        let place = |key| self.places.get(key).filter(|place| !place.is_empty()).cloned().unwrap_or("option".into());
        self.values.keys().map(move |key| (key.clone(), place(key)))
    }

    /// Says where the setting that `error` is about came from.
    pub fn blame(&self, key: &str, error: Error) -> Error {
        match self.places.get(key).filter(|place| !place.is_empty()) {
            Some(place) => error.kind.clone().error(format!("{place}: {error}")),
            None => error,
        }
    }
}

/// The parser never sees a `$`: expansion would let a cloned folder read any of the user's variables.
fn dotenv_value(line: &str) -> Result<String, &'static str> {
    const DOLLAR: &str = "\0";
    let line = line.trim().replace('$', DOLLAR);
    let Some(Ok((_, value))) = dotenvy::from_read_iter(line.as_bytes()).next() else {
        return Err("is not written as NAME=value. Check its quotes and spaces.");
    };
    if value.contains(DOLLAR) && !line.contains(&format!("'{value}'")) {
        return Err("holds a $, and variables are not expanded here. Put the value in single quotes.");
    }
    Ok(value.replace(DOLLAR, "$"))
}

fn at(path: &Path, line: usize) -> String {
    format!("{}, line {line}", path.display())
}

fn read(path: &Path) -> Result<String> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned()),
        // A folder named `.env` is a Python environment.
        Err(error)
            if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory) =>
        {
            Ok(String::new())
        }
        Err(error) => Err(Kind::Value.error(format!("Cannot read {}: {error}", path.display()))),
    }
}
