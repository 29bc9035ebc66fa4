//! Tells whether a failure belongs to a write, or to a GET that it was redirected to.
//!
//! After POST and 303, a refused connection or a 429 belongs to the GET, and the POST has
//! taken effect. reqwest's error does not say that it followed a redirect, and its future
//! keeps a copy of the headers throughout, so the evidence comes from the body.

use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::thread::{self, ThreadId};

use bytes::Bytes;
use hyper::body::{Body as HttpBody, Frame, SizeHint};
use reqwest::{Body, Request, Url};

pub(super) enum Witness {
    /// reqwest keeps a buffered body in case it must send it again, and lets go of it on
    /// turning to GET. This is the thread that let go of the last copy.
    Kept(Arc<OnceLock<ThreadId>>),
    /// It cannot keep a stream, but hyper looks at one only once it has a connection.
    Touched(Arc<AtomicBool>),
}

impl Witness {
    pub(super) fn attach(request: &mut Request) -> Self {
        let body = request.body_mut().take().unwrap_or_default();
        let (body, witness) = if body.as_bytes().is_some() {
            let freed_by = Arc::default();
            let owner = Buffered { body, freed_by: Arc::clone(&freed_by) };
            (Bytes::from_owner(owner).into(), Self::Kept(freed_by))
        } else {
            let touched = Arc::new(AtomicBool::new(false));
            let watched = WatchedBody { body, touched: Arc::clone(&touched) };
            (Body::wrap(watched), Self::Touched(touched))
        };
        *request.body_mut() = Some(body);
        witness
    }

    /// Takes reqwest's finished future. In doubt, there was a redirect.
    ///
    /// That the body still exists is no proof: a connection that was answered early may still be
    /// writing it. The proof is that dropping the future is what frees it.
    pub(super) fn saw_no_redirect(self, finished: impl Future) -> bool {
        match self {
            Self::Kept(freed_by) => {
                let was_kept = freed_by.get().is_none();
                drop(finished);
                was_kept && freed_by.get() == Some(&thread::current().id())
            }
            Self::Touched(touched) => !touched.load(Relaxed),
        }
    }
}

/// Whether a response is from where its request went. Credentials and fragments are not sent there.
pub(super) fn is_same(a: &Url, b: &Url) -> bool {
    (a.origin(), a.path(), a.query()) == (b.origin(), b.path(), b.query())
}

struct Buffered {
    body: Body,
    freed_by: Arc<OnceLock<ThreadId>>,
}

impl Drop for Buffered {
    fn drop(&mut self) {
        self.freed_by.get_or_init(|| thread::current().id());
    }
}

impl AsRef<[u8]> for Buffered {
    fn as_ref(&self) -> &[u8] {
        self.body.as_bytes().unwrap_or_default()
    }
}

struct WatchedBody {
    body: Body,
    touched: Arc<AtomicBool>,
}

impl HttpBody for WatchedBody {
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
