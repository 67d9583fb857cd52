//! Vectors from an OpenAI-compatible `/v1/embeddings`.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use abx_client::{Host, lock};
use serde::Deserialize;
use serde_json::json;

use crate::{Access, Provider, cosine, service::Service};

/// The first is the default.
const MODELS: [&str; 4] = [
    "openai/text-embedding-3-small",
    "openai/text-embedding-3-large",
    "openai/text-embedding-ada-002",
    "mistralai/mistral-embed",
];
/// The cache starts again once it holds this many vectors: 48 MiB of the largest model's.
const CACHED_VECTORS: usize = 2048;

#[derive(Clone, serde::Serialize)]
pub struct EmbeddingFailure {
    pub code: &'static str,
    pub message: String,
}

pub struct Embedder {
    service: Service,
    model: String,
    cache: Mutex<HashMap<String, Arc<[f64]>>>,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    index: Option<usize>,
    embedding: Vec<f64>,
}

fn failure(code: &'static str, message: impl ToString) -> EmbeddingFailure {
    EmbeddingFailure { code, message: message.to_string() }
}

impl Embedder {
    pub fn new(model: Option<String>, access: &Access, host: &Host) -> Result<Self, EmbeddingFailure> {
        let model = model.unwrap_or_else(|| MODELS[0].into());
        if !MODELS.contains(&model.as_str()) {
            let advice = format!("choose one of {}, or pass your own `embed`", MODELS.join(", "));
            return Err(failure("embedding_unknown_model", format!("Unknown embedding model {model:?}: {advice}")));
        }
        let unusable = |error| failure("embedding_request_failed", error);
        let (root, key) = Provider::OpenRouter.locate(access, host).map_err(unusable)?;
        if key.is_none() {
            let advice = "pass apiKey, or set OPENROUTER_API_KEY, which is sent only to OpenRouter";
            return Err(failure("embedding_missing_api_key", format!("embeddingSimilarity needs a key: {advice}")));
        }
        let service = Service::new(Provider::OpenRouter, root, key, host).map_err(unusable)?;
        Ok(Self { service, model, cache: Mutex::default() })
    }

    /// The cosine of the two texts' vectors. It asks only for those that it has not seen.
    pub async fn compare(&self, a: &str, b: &str) -> Result<f64, EmbeddingFailure> {
        let known = [a, b].map(|text| lock(&self.cache).get(text).cloned());
        let mut wanted: Vec<_> = [a, b].into_iter().zip(&known).filter(|it| it.1.is_none()).map(|it| it.0).collect();
        wanted.dedup();
        let fetched = if wanted.is_empty() { Vec::new() } else { self.fetch(&wanted).await? };
        let [known_a, known_b] = known;
        let vector_a = known_a.unwrap_or_else(|| fetched[0].clone());
        let vector_b = known_b.unwrap_or_else(|| fetched[fetched.len() - 1].clone());
        let mut cache = lock(&self.cache);
        if cache.len() >= CACHED_VECTORS {
            cache.clear();
        }
        cache.extend(wanted.into_iter().map(String::from).zip(fetched));
        Ok(cosine(&vector_a, &vector_b))
    }

    /// One vector for each text, in order.
    async fn fetch(&self, texts: &[&str]) -> Result<Vec<Arc<[f64]>>, EmbeddingFailure> {
        let body = self.service.post("embeddings", &json!({ "model": self.model, "input": texts })).await;
        let body = body.map_err(|error| failure("embedding_request_failed", error))?;
        let whole = |items: &Vec<Item>| items.len() == texts.len() && items.iter().all(|it| !it.embedding.is_empty());
        let Some(mut items) = serde_json::from_slice(&body).ok().map(|reply: Reply| reply.data).filter(whole) else {
            let said = self.service.complaint(&body);
            return Err(failure("embedding_invalid_response", format!("The reply lacks a vector for a text: {said}")));
        };
        items.sort_by_key(|item| item.index);
        Ok(items.into_iter().map(|item| item.embedding.into()).collect())
    }
}
