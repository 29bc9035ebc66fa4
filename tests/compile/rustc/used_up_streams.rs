use std::io::{self, Read, Seek, Write};
use std::pin::Pin;

use resilience_core::resilient;
use tokio::io::{AsyncRead, AsyncWriteExt, DuplexStream};

async fn send<T>(_: T) -> io::Result<()> {
    Ok(())
}

#[resilient(idempotent = true)]
pub async fn upload(from: &mut (impl AsyncRead + Unpin), to: &mut DuplexStream) -> io::Result<u64> {
    tokio::io::copy(from, to).await
}

#[resilient]
pub async fn download(to: &mut Vec<u8>) -> io::Result<()> {
    loop {
        send(()).await?;
        to.extend_from_slice(b"chunk");
    }
}

#[resilient(blocking)]
pub fn rewound_too_late(to: &mut std::fs::File) -> io::Result<()> {
    to.write_all(b"chunk")?;
    to.rewind()
}

#[resilient]
pub async fn text(to: &mut String) -> io::Result<()> {
    to.push_str("token");
    send(()).await
}

#[resilient]
pub async fn pinned(from: Pin<&mut dyn AsyncRead>) -> io::Result<()> {
    send(from).await
}

type Rows = Pin<Box<dyn futures_core::Stream<Item = u8>>>;

#[resilient]
pub async fn aliased(rows: &mut Rows) -> io::Result<()> {
    send(rows).await
}

#[resilient(blocking)]
pub fn lent(file: std::fs::File) -> io::Result<usize> {
    (&file).read(&mut [0])
}

#[resilient]
pub fn returned(rows: &mut impl Iterator<Item = u8>) -> impl Future<Output = io::Result<()>> {
    async move {
        for row in rows {
            send(row).await?;
        }
        Ok(())
    }
}

macro_rules! writer {
    ($name:ident, $to:ident, $body:block) => {
        #[resilient]
        pub async fn $name($to: &mut Box<dyn Write>) -> io::Result<()> $body
    };
}

writer!(in_macro, to, { writeln!(to, "line") });

pub struct Client {
    connection: DuplexStream,
    spare: Option<DuplexStream>,
}

#[async_trait::async_trait]
pub trait Requests {
    async fn request(&mut self) -> io::Result<()>;
}

#[async_trait::async_trait]
impl Requests for Client {
    #[tracing::instrument(skip_all)]
    #[resilient]
    async fn request(&mut self) -> io::Result<()> {
        self.connection.write_u8(1).await
    }
}

impl Client {
    #[resilient]
    pub async fn borrowed_field(&mut self) -> io::Result<()> {
        (&mut self.connection).shutdown().await
    }

    #[resilient]
    pub async fn optional(&mut self) -> io::Result<()> {
        let Some(connection) = &mut self.spare else { return Ok(()) };
        connection.write_all(b"ping").await
    }
}

fn main() {}
