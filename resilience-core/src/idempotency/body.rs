//! Bodies that are read whole, and the body of the layer's responses.

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use bytes::{BufMut, Bytes};
use http::HeaderMap;
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, LengthLimitError, Limited};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Whole {
    pub(super) data: Bytes,
    pub(super) trailers: HeaderMap,
}

pub(super) enum Unread {
    TooLarge,
    CutOff,
}

impl Whole {
    pub(super) async fn read(body: impl Body, most: usize) -> Result<Self, Unread> {
        if body.size_hint().lower() > most as u64 {
            return Err(Unread::TooLarge);
        }
        let body = body.map_err(|_| io::Error::from(io::ErrorKind::UnexpectedEof));
        let (mut body, mut data, mut trailers) =
            (pin!(Limited::new(body, most)), Vec::new(), HeaderMap::new());
        // Not `collect`, which would keep each frame's buffer, however little of it is data.
        while let Some(frame) = body.frame().await {
            match frame.map(Frame::into_data) {
                Ok(Ok(more)) => data.put(more),
                Ok(Err(frame)) => trailers = frame.into_trailers().unwrap_or_default(),
                Err(error) if error.is::<LengthLimitError>() => return Err(Unread::TooLarge),
                Err(_) => return Err(Unread::CutOff),
            }
        }
        Ok(Self { data: data.into(), trailers })
    }
}

impl From<Bytes> for Whole {
    fn from(data: Bytes) -> Self {
        Self { data, trailers: HeaderMap::new() }
    }
}

pin_project_lite::pin_project! {
    /// The body of an [`IdempotencyService`](super::IdempotencyService)'s response: the handler's
    /// own, or one that was recorded.
    #[derive(Debug)]
    pub struct IdempotencyBody<B> {
        #[pin]
        passed_on: Option<B>,
        whole: Whole,
    }
}

impl<B> IdempotencyBody<B> {
    pub(super) fn passing_on(body: B) -> Self {
        Self { passed_on: Some(body), whole: Whole::default() }
    }

    pub(super) fn of(whole: Whole) -> Self {
        Self { passed_on: None, whole }
    }
}

impl<B> Default for IdempotencyBody<B> {
    fn default() -> Self {
        Self::of(Whole::default())
    }
}

impl<B> From<Bytes> for IdempotencyBody<B> {
    fn from(data: Bytes) -> Self {
        Self::of(data.into())
    }
}

impl<B: Body<Data = Bytes>> Body for IdempotencyBody<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        let this = self.project();
        let Whole { data, trailers } = this.whole;
        Poll::Ready(match this.passed_on.as_pin_mut() {
            Some(body) => return body.poll_frame(cx),
            None if !data.is_empty() => Some(Ok(Frame::data(std::mem::take(data)))),
            None if !trailers.is_empty() => Some(Ok(Frame::trailers(std::mem::take(trailers)))),
            None => None,
        })
    }

    fn is_end_stream(&self) -> bool {
        self.passed_on.as_ref().map_or(self.whole == Whole::default(), Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        match &self.passed_on {
            Some(body) => body.size_hint(),
            // HTTP/1 sends trailers only with a body of no stated length.
            None if !self.whole.trailers.is_empty() => SizeHint::default(),
            None => SizeHint::with_exact(self.whole.data.len() as u64),
        }
    }
}
