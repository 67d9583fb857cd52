//! Prints a loopback URL that gives canned replies, and then one for envd, which the arguments choose:
//!
//! - none: the same.
//! - `tls PEM`: the same replies over TLS, with the certificate and key in that file.
//! - `forward SOCKET`: whatever listens on that Unix socket.
//!
//! With `touch`, it only uses some memory and exits.

mod replies;
mod tls;

use std::{env, error::Error, io};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite, copy_bidirectional_with_sizes},
    net::{TcpListener, TcpStream, UnixStream},
};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const BLOCK_BYTES: usize = 256 << 10;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    if args == ["touch"] {
        return touch_memory();
    }
    let (platform, envd) = (TcpListener::bind("127.0.0.1:0").await?, TcpListener::bind("127.0.0.1:0").await?);
    let scheme = if args.first().is_some_and(|mode| mode == "tls") { "https" } else { "http" };
    println!("http://{} {scheme}://{}", platform.local_addr()?, envd.local_addr()?);
    tokio::select! {
        failure = accept(platform, serve_http1) => failure,
        failure = serve_envd(envd, &args) => failure,
        // Its input closes when the benchmark ends, however that happens.
        _ = tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())) => Ok(()),
    }
}

/// A virtual machine may give its free huge pages back to the host. This fetches those that the next process will get.
fn touch_memory() -> Result<()> {
    let mut memory = memmap2::MmapMut::map_anon(1 << 30)?;
    #[cfg(target_os = "linux")]
    let _unless_the_kernel_has_none = memory.advise(memmap2::Advice::HugePage);
    memory.iter_mut().step_by(4096).for_each(|byte| *byte = 1);
    Ok(())
}

async fn serve_envd(listener: TcpListener, args: &[String]) -> Result<()> {
    match args {
        [] => accept(listener, serve_http1).await,
        [mode, pem] if mode == "tls" => {
            let acceptor = tls::acceptor(pem)?;
            accept(listener, |client| tls::serve(acceptor.clone(), client)).await
        }
        [mode, socket] if mode == "forward" => accept(listener, |client| forward(client, socket.clone())).await,
        _ => Err("usage: abx-canned [tls PEM | forward SOCKET | touch]".into()),
    }
}

async fn accept<F: Future<Output = Result<()>> + Send + 'static>(
    listener: TcpListener,
    handle: impl Fn(TcpStream) -> F,
) -> Result<()> {
    loop {
        let (client, _) = listener.accept().await?;
        client.set_nodelay(true)?;
        tokio::spawn(handle(client));
    }
}

async fn serve_http1(client: impl AsyncRead + AsyncWrite + Unpin) -> Result<()> {
    Ok(http1::Builder::new().serve_connection(TokioIo::new(client), service_fn(replies::answer)).await?)
}

async fn forward(mut client: TcpStream, socket: String) -> Result<()> {
    let mut daemon = UnixStream::connect(socket).await?;
    copy_bidirectional_with_sizes(&mut client, &mut daemon, BLOCK_BYTES, BLOCK_BYTES).await?;
    Ok(())
}
