//! Sends each request to its handler.

use abx_wire::{Code, Status};
use http::{Method, StatusCode};

use crate::{
    Daemon, files, fs, gateway,
    message::{self, Request, Response},
    process,
    rpc::Call,
};

pub async fn route(daemon: &'static Daemon, mut request: Request) -> Response {
    if gateway::is_for_another_port(&request) {
        return gateway::forward(request).await;
    }
    let Daemon { settings, processes, watchers, meter } = daemon;
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let response = match (method, uri.path()) {
        (Method::POST, "/files") => return plain(files::upload(settings, request).await),
        (Method::GET | Method::HEAD, "/files") => plain(files::download(settings, &request).await),
        (Method::POST, "/files/compose") => plain(files::compose(settings, request.body_mut()).await),
        (Method::GET, "/health") => message::empty(StatusCode::NO_CONTENT),
        (Method::GET, "/envs") => message::json(StatusCode::OK, &settings.env),
        (Method::GET, "/metrics") => plain(meter.report(settings).await),
        (_, "/files" | "/files/compose" | "/health" | "/envs" | "/metrics") => {
            message::refusal(StatusCode::METHOD_NOT_ALLOWED, "method not allowed")
        }
        (_, path) => {
            let call = Call::new(settings, &mut request);
            let answer = if let Some(rpc) = path.strip_prefix("/process.Process/") {
                process::answer(settings, processes, rpc, call).await
            } else if let Some(rpc) = path.strip_prefix("/filesystem.Filesystem/") {
                fs::answer(settings, watchers, rpc, call).await
            } else {
                None
            };
            answer.unwrap_or_else(|| message::refusal(StatusCode::NOT_FOUND, "page not found"))
        }
    };
    message::discard(request.into_body());
    response
}

fn plain(result: Result<Response, Status>) -> Response {
    result.unwrap_or_else(|Status { code, message }| {
        let full_disk = code == Code::ResourceExhausted;
        message::refusal(if full_disk { StatusCode::INSUFFICIENT_STORAGE } else { message::status_of(code) }, &message)
    })
}
