//! Servers that answer, or misbehave, as told. Each lives as long as its test's runtime.

use std::future::pending;
use std::io;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, Method};
use reqwest::dns::{Name, Resolve, Resolving};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;

#[derive(Clone)]
pub enum Reply {
    /// The body is the status, in digits.
    Status(u16, Vec<(&'static str, String)>),
    Stall,
}

pub fn status(code: u16) -> Reply {
    Reply::Status(code, Vec::new())
}

pub fn with(code: u16, name: &'static str, value: &str) -> Reply {
    Reply::Status(code, vec![(name, value.to_owned())])
}

#[derive(Clone)]
pub struct Seen {
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// Speaks HTTP/1 and HTTP/2, and reads each request whole before it replies.
pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    /// The last reply repeats.
    pub async fn new(replies: impl Into<Vec<Reply>>) -> Self {
        let (replies, seen) = (replies.into(), Arc::new(Mutex::new(Vec::new())));
        let log = Arc::clone(&seen);
        let handler = move |method: Method, headers: HeaderMap, body: Bytes| {
            let mut log = log.lock().unwrap();
            let reply = replies[log.len().min(replies.len() - 1)].clone();
            log.push(Seen { method, headers, body });
            async move {
                let Reply::Status(code, headers) = reply else { return pending().await };
                let mut response = Response::builder().status(code);
                for (name, value) in headers {
                    response = response.header(name, value.as_bytes());
                }
                response.body(code.to_string()).unwrap()
            }
        };
        Self { url: serve(Router::new().fallback(handler)).await, seen }
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    /// Every value of a header, over all requests.
    pub fn values(&self, name: &str) -> Vec<String> {
        let seen = self.seen();
        let values = seen.iter().flat_map(|seen| seen.headers.get_all(name));
        values.map(|value| value.to_str().unwrap().to_owned()).collect()
    }
}

async fn listen(scheme: &str) -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("{scheme}://{}/", listener.local_addr().unwrap());
    (listener, url)
}

pub async fn serve(app: Router) -> String {
    let (listener, url) = listen("http").await;
    tokio::spawn(async { axum::serve(listener, app).await });
    url
}

pub async fn accept<F>(scheme: &str, handle: impl Fn(TcpStream) -> F + Send + 'static) -> String
where
    F: Future<Output: Send> + Send + 'static,
{
    let (listener, url) = listen(scheme).await;
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(handle(socket));
        }
    });
    url
}

/// Bound but not listening: it refuses connections, and no other test can take it.
pub fn closed_port() -> String {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/", socket.local_addr().unwrap());
    tokio::spawn(async move {
        let _held = socket;
        pending::<()>().await;
    });
    url
}

pub const HALF_A_BODY: &str = "HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n[1, 2";

async fn answer(
    mut stream: impl AsyncReadExt + AsyncWriteExt + Unpin,
    text: &str,
) -> io::Result<()> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await?);
    }
    stream.write_all(text.as_bytes()).await?;
    stream.shutdown().await
}

/// Answers a request that has no body with this text, then closes the connection.
pub async fn raw(text: &'static str) -> String {
    accept("http", move |socket| answer(socket, text)).await
}

/// As [`raw`], under a self-signed certificate.
pub async fn self_signed(text: String) -> String {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = made.signing_key.serialize_der().try_into().unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![made.cert.der().clone()], key).unwrap();
    let tls = TlsAcceptor::from(Arc::new(config));
    accept("https", move |socket| {
        let (handshake, text) = (tls.accept(socket), text.clone());
        async move { answer(handshake.await?, &text).await }
    })
    .await
}

/// Closes with the request unread, which makes TCP send a reset.
pub async fn tcp_reset() -> String {
    accept("http", |socket| async move { socket.peek(&mut [0]).await }).await
}

/// Resets each HTTP/2 stream, either at once or after the start of a response.
pub async fn stream_reset(midway: bool) -> String {
    accept("http", move |socket| async move {
        let mut connection = h2::server::handshake(socket).await.unwrap();
        while let Some(Ok((_, mut respond))) = connection.accept().await {
            if midway {
                let mut body = respond.send_response(Response::new(()), false).unwrap();
                body.send_data(Bytes::from("half"), false).unwrap();
                tokio::spawn(async move {
                    tokio::time::sleep(resilience_tests::ms(20)).await;
                    body.send_reset(h2::Reason::INTERNAL_ERROR);
                });
            } else {
                respond.send_reset(h2::Reason::INTERNAL_ERROR);
            }
        }
    })
    .await
}

/// A resolver that knows no name.
pub struct NoNames;

impl Resolve for NoNames {
    fn resolve(&self, _: Name) -> Resolving {
        Box::pin(async { Err("no such host".into()) })
    }
}
