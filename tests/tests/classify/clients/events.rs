//! A stream of server-sent events.

use std::sync::{Arc, Mutex};

use eventsource_stream::EventStreamError;
use resilience_core::Transient;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::checks;
use crate::clients::peers;

#[derive(Debug, thiserror::Error, Transient)]
#[error(transparent)]
enum Typed {
    #[transient(delegate)]
    Http(#[from] resilience_core::http::Error),
    #[transient(delegate)]
    Io(#[from] std::io::Error),
    #[transient(delegate)]
    Reqwest(#[from] reqwest::Error),
    #[transient(delegate)]
    Stream(Box<dyn std::error::Error + Send + Sync>),
    Limit(#[from] resilience_core::Error),
}

impl From<EventStreamError<reqwest::Error>> for Typed {
    fn from(error: EventStreamError<reqwest::Error>) -> Self {
        Self::Stream(error.into())
    }
}

/// Ends short of its stated length.
const CUT: &str = "content-length: 1000\r\n";
/// Its end looks like the end of the stream.
const UNFRAMED: &str = "connection: close\r\n";
/// The body states its own chunks, which the client gets one by one.
const CHUNKED: &str = "transfer-encoding: chunked\r\n";

/// Answers each connection with the next of `bodies`, and keeps the heads of the requests.
async fn source(
    framing: &'static str,
    bodies: &'static [impl AsRef<[u8]> + Sync],
) -> (String, Arc<Mutex<Vec<String>>>) {
    let heads = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&heads);
    let url = peers::accept("http", move |mut socket| {
        let log = Arc::clone(&log);
        async move {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                head.push(socket.read_u8().await?.into());
            }
            let body = bodies[log.lock().unwrap().len()].as_ref();
            log.lock().unwrap().push(head);
            let head = format!("HTTP/1.1 200 OK\r\n{framing}\r\n");
            socket.write_all(&[head.as_bytes(), body].concat()).await
        }
    });
    (url.await, heads)
}

check_recipe!(has_proof: true, {
    include!("recipes/events.rs");

    /// The shared servers' 2xx bodies are no streams, so they stand for a whole one.
    async fn fetch(method: ::http::Method, url: &str, headers: ::http::HeaderMap) -> Result<String> {
        let request = crate::clients::client().request(method, url).headers(headers);
        match read(request, &mut String::new(), drop).await {
            Err(error) if format!("{error}") == "unexpected end of file" => Ok("200".into()),
            result => result.map(|()| unreachable!("no shared server sends [DONE]")),
        }
    }

    async fn follow(method: ::http::Method, url: &str) -> (Vec<String>, bool) {
        #[resilience_core::resilient(retries = 3)]
        async fn call(method: &::http::Method, url: &str, id: &mut String, seen: &mut Vec<String>) -> Result<()> {
            read(crate::clients::client().request(method.clone(), url), id, |data| seen.push(data)).await
        }
        let (_env, mut seen) = (crate::clients::checks::isolate(), Vec::new());
        let ended = call(&method, url, &mut String::new(), &mut seen).await.is_ok();
        (seen, ended)
    }

    #[tokio::test]
    async fn a_stream_that_is_cut_off_resumes_after_its_last_whole_event() {
        for framing in [super::CUT, super::UNFRAMED] {
            let bodies = &["id: 1\ndata: a\n\nid: 2\ndata: ha", "id: 2\ndata: b\n\ndata: [DONE]\n\n"];
            let (url, heads) = super::source(framing, bodies).await;
            assert_eq!(follow(::http::Method::GET, &url).await, (vec!["a".into(), "b".into()], true));
            let heads = heads.lock().unwrap();
            assert!(!heads[0].contains("last-event-id") && heads[1].contains("last-event-id: 1\r\n"));
        }
    }

    #[tokio::test]
    async fn a_byte_order_mark_costs_no_event() {
        let cases: [(_, &[&[u8]]); 4] = [
            (super::UNFRAMED, &[b"\xef\xbb\xbfdata: a\n\ndata: [DONE]\n\n"]),
            (super::UNFRAMED, &[b"\xef\xbb\xbf\xef\xbb\xbf\ndata: a\n\ndata: [DONE]\n\n"]),
            (super::UNFRAMED, &[b"", b"\xef\xbb", b"data: a\n\ndata: [DONE]\n\n"]),
            (super::CHUNKED, &[b"1\r\n\xef\r\n19\r\n\xbb\xbfdata: a\n\ndata: [DONE]\n\n\r\n0\r\n\r\n"]),
        ];
        for (framing, bodies) in cases {
            let (url, _) = super::source(framing, bodies).await;
            assert_eq!(follow(::http::Method::GET, &url).await, (vec!["a".into()], true), "{bodies:?}");
        }
    }

    #[tokio::test]
    async fn half_a_character_is_a_cut_and_a_bad_byte_is_not() {
        const REST: &[u8] = b"data: [DONE]\n\n";
        let cases: [(&[&[u8]], _); 2] = [
            (&[b"id: 1\ndata: a\n\ndata: \xe2\x82", REST], true),
            (&[b"id: 1\ndata: a\n\ndata: \xff\n\n", REST], false),
        ];
        for (bodies, resumed) in cases {
            let (url, _) = super::source(super::UNFRAMED, bodies).await;
            assert_eq!(follow(::http::Method::GET, &url).await, (vec!["a".into()], resumed));
        }
    }

    #[tokio::test]
    async fn neither_a_post_nor_an_event_without_an_id_is_repeated() {
        let cases: [(_, &[&str]); 3] = [
            (::http::Method::POST, &["id: 1\ndata: a\n\n"; 4]),
            (::http::Method::GET, &["data: a\n\n"; 4]),
            (::http::Method::GET, &["id: 1\ndata: a\n\ndata: b\n\n"; 4]),
        ];
        for (method, bodies) in cases {
            let (url, heads) = super::source(super::CUT, bodies).await;
            let (seen, ended) = follow(method, &url).await;
            assert_eq!((seen.len(), ended), (bodies[0].matches("data").count(), false));
            assert_eq!(heads.lock().unwrap().len(), 1);
        }
    }
});
