//! Tells whether a failure belongs to a write, or to a GET that it was redirected to.
//!
//! After POST and 303, a refused connection or a 429 belongs to the GET, and the POST has
//! taken effect. reqwest's error does not say that it followed a redirect, and its future
//! keeps a copy of the headers throughout, so the evidence comes from the body.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body as HttpBody, Frame, SizeHint};
use reqwest::{Body, Request, Response, Url};

pub(super) struct Witness {
    url: Url,
    evidence: Evidence,
}

enum Evidence {
    /// reqwest keeps a buffered body in case of a 307, and lets go of it on turning to GET.
    Kept(Arc<()>),
    /// It keeps no empty or streamed body, but hyper looks at one only once it has a connection.
    Touched(Arc<AtomicBool>),
}

impl Witness {
    pub(super) fn attach(request: &mut Request) -> Self {
        let body = request.body_mut().take().unwrap_or_default();
        let (body, evidence) = if body.as_bytes().is_some_and(|bytes| !bytes.is_empty()) {
            let token = Arc::new(());
            let owner = Buffered { body, _token: Arc::clone(&token) };
            (Bytes::from_owner(owner).into(), Evidence::Kept(token))
        } else {
            let touched = Arc::new(AtomicBool::new(false));
            let watched = Watched { body, touched: Arc::clone(&touched) };
            (Body::wrap(watched), Evidence::Touched(touched))
        };
        *request.body_mut() = Some(body);
        let mut url = request.url().clone();
        url.set_fragment(None);
        Self { url, evidence }
    }

    /// Ask while reqwest's future still exists.
    ///
    /// For an empty or streamed body, a response after a redirect to the same URL goes unseen.
    pub(super) fn saw_no_redirect(&self, response: Option<&Response>) -> bool {
        response.is_none_or(|response| *response.url() == self.url)
            && match &self.evidence {
                Evidence::Kept(token) => Arc::strong_count(token) > 1,
                Evidence::Touched(touched) => response.is_some() || !touched.load(Relaxed),
            }
    }
}

struct Buffered {
    body: Body,
    _token: Arc<()>,
}

impl AsRef<[u8]> for Buffered {
    fn as_ref(&self) -> &[u8] {
        self.body.as_bytes().unwrap_or_default()
    }
}

struct Watched {
    body: Body,
    touched: Arc<AtomicBool>,
}

impl HttpBody for Watched {
    type Data = Bytes;
    type Error = reqwest::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<reqwest::Result<Frame<Bytes>>>> {
        self.touched.store(true, Relaxed);
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.touched.store(true, Relaxed);
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
