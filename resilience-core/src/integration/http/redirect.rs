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
use reqwest::{Body, Request};

pub(super) enum Witness {
    /// reqwest keeps a buffered body in case it must send it again, and lets go of it on
    /// turning to GET.
    Kept(Arc<()>),
    /// It cannot keep a stream, but hyper looks at one only once it has a connection.
    Touched(Arc<AtomicBool>),
}

impl Witness {
    pub(super) fn attach(request: &mut Request) -> Self {
        let body = request.body_mut().take().unwrap_or_default();
        let (body, witness) = if body.as_bytes().is_some() {
            let token = Arc::new(());
            let owner = Buffered { body, _token: Arc::clone(&token) };
            (Bytes::from_owner(owner).into(), Self::Kept(token))
        } else {
            let touched = Arc::new(AtomicBool::new(false));
            let watched = Watched { body, touched: Arc::clone(&touched) };
            (Body::wrap(watched), Self::Touched(touched))
        };
        *request.body_mut() = Some(body);
        witness
    }

    /// Ask while reqwest's future still exists. In doubt, there was a redirect.
    pub(super) fn saw_no_redirect(&self) -> bool {
        match self {
            Self::Kept(token) => Arc::strong_count(token) > 1,
            Self::Touched(touched) => !touched.load(Relaxed),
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
