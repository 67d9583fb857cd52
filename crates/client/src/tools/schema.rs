use serde_json::{Map, Value, json};

use crate::{Kind, Result, model::Fields};

pub struct Tool<Run = super::Run> {
    pub name: &'static str,
    pub description: &'static str,
    pub params: &'static [Param],
    /// It changes nothing.
    pub read_only: bool,
    pub run: Run,
}

pub struct Param {
    name: &'static str,
    /// JSON Schema's name for it.
    kind: &'static str,
    description: &'static str,
    required: bool,
}

impl Param {
    pub const fn required(name: &'static str, kind: &'static str, description: &'static str) -> Self {
        Self { name, kind, description, required: true }
    }

    pub const fn optional(name: &'static str, kind: &'static str, description: &'static str) -> Self {
        Self { name, kind, description, required: false }
    }
}

impl<Run> Tool<Run> {
    /// `extra` is what the caller adds, and takes out of the input again.
    pub fn input_schema(&self, extra: &[Param]) -> Map<String, Value> {
        let params = || self.params.iter().chain(extra);
        let property =
            |param: &Param| (param.name.to_owned(), json!({ "type": param.kind, "description": param.description }));
        Map::from_iter([
            ("type".into(), json!("object")),
            ("properties".into(), params().map(property).collect()),
            ("required".into(), params().filter(|param| param.required).map(|param| param.name).collect()),
            ("additionalProperties".into(), json!(false)),
        ])
    }

    /// Refuses a key that the tool does not take: a model that misspells one should hear of it.
    pub fn read<'a>(&self, input: &'a Value) -> Result<Fields<'a>> {
        let known: Vec<_> = self.params.iter().map(|param| param.name).collect();
        let mut keys = input.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        match keys.find(|(key, _)| !known.contains(&key.as_str())) {
            Some((key, _)) => {
                Err(Kind::Validation.error(format!("{} takes no {key:?}; it takes: {}", self.name, known.join(", "))))
            }
            None => Fields::of(self.name, input),
        }
    }
}
