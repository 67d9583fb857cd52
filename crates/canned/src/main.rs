//! Prints two loopback URLs. The first gives canned replies; the second leads to the Unix socket in the argument.

mod replies;

use std::{env, error::Error, io};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::copy_bidirectional_with_sizes,
    net::{TcpListener, TcpStream, UnixStream},
};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const BLOCK_BYTES: usize = 256 << 10;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (canned, daemon) = (TcpListener::bind("127.0.0.1:0").await?, TcpListener::bind("127.0.0.1:0").await?);
    println!("http://{} http://{}", canned.local_addr()?, daemon.local_addr()?);
    tokio::select! {
        failure = accept(canned, serve) => failure,
        failure = accept(daemon, forward) => failure,
        // Its input closes when the benchmark ends, however that happens.
        _ = tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())) => Ok(()),
    }
}

async fn accept<F: Future<Output = Result<()>> + Send + 'static>(
    listener: TcpListener,
    handle: fn(TcpStream) -> F,
) -> Result<()> {
    loop {
        let (client, _) = listener.accept().await?;
        client.set_nodelay(true)?;
        tokio::spawn(handle(client));
    }
}

async fn serve(client: TcpStream) -> Result<()> {
    Ok(http1::Builder::new().serve_connection(TokioIo::new(client), service_fn(replies::answer)).await?)
}

async fn forward(mut client: TcpStream) -> Result<()> {
    let socket = env::args().nth(1).ok_or("no socket was given")?;
    let mut daemon = UnixStream::connect(socket).await?;
    copy_bidirectional_with_sizes(&mut client, &mut daemon, BLOCK_BYTES, BLOCK_BYTES).await?;
    Ok(())
}
