//! Makes reading a response an operation of ours, so that it is no unseen wait.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body as HttpBody, Frame, SizeHint};
use reqwest::{Body, Response, ResponseBuilderExt};

use crate::context::waits;

pub(super) fn accounted(response: Response) -> Response {
    // Only a builder can make the extension by which a rebuilt response keeps its URL.
    let mut with_url = http::Response::builder().url(response.url().clone());
    let mut response = http::Response::<Body>::from(response);
    response
        .extensions_mut()
        .extend(with_url.extensions_mut().map(std::mem::take).unwrap_or_default());
    response.map(|body| Body::wrap(Reading(body))).into()
}

struct Reading(Body);

impl HttpBody for Reading {
    type Data = Bytes;
    type Error = reqwest::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<reqwest::Result<Frame<Bytes>>>> {
        let polled = Pin::new(&mut self.0).poll_frame(cx);
        waits::account(polled.is_pending());
        polled
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}
