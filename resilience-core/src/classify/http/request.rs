//! Sends a request with what the attempt knows, and tells the attempt what it did.

use std::fmt::Display;
use std::future::Future;

use reqwest::{Client, Request, RequestBuilder, Response, StatusCode};

use super::key::{self, Checked};
use super::method::MethodKind;
use super::redirect::{Witness, is_same};
use super::status::is_error;
use super::{Error, Sending, response};
use crate::classify::headers::{PRIORITY, TIMEOUT, millis_left, own_priority, own_timeout};
use crate::classify::transient::Class;
use crate::context;
use crate::context::waits;

mod sealed {
    pub trait Sealed {}
    impl Sealed for reqwest::RequestBuilder {}
}

/// Additions to [`reqwest::RequestBuilder`].
///
/// ```
/// use resilience_core::http::{self, RequestBuilderExt};
///
/// #[resilience_core::resilient(timeout = "2s")]
/// async fn fetch(client: &reqwest::Client, url: &str) -> Result<String, http::Error> {
///     Ok(client.get(url).send_checked().await?.text().await?)
/// }
/// ```
pub trait RequestBuilderExt: sealed::Sealed {
    /// Sets `Idempotency-Key`, unquoted, to a key that is the same in every attempt of the call.
    /// A header of your own stays as it is.
    ///
    /// The call's first method and path get [its own key](crate::attempt::idempotency_key), and
    /// any other write gets one derived from that. A retry knows a write by its URL and its body.
    /// If those change, as with a timestamp, or the body is streamed, the call gives up instead.
    /// Use [`idempotency_key_for`](Self::idempotency_key_for) for such writes.
    ///
    /// # Panics
    ///
    /// Outside an attempt, as that function does.
    #[must_use]
    #[track_caller]
    fn idempotency_key(self) -> Self;

    /// Sets `Idempotency-Key` to [the key of this step](crate::attempt::idempotency_key_for),
    /// whatever the method, the path, the body and the order of the writes.
    ///
    /// ```
    /// use resilience_core::http::{self, RequestBuilderExt};
    ///
    /// #[resilience_core::resilient]
    /// async fn invite(client: &reqwest::Client, url: &str, users: &[u64]) -> Result<(), http::Error> {
    ///     for user in users {
    ///         client.post(url).body(user.to_string()).idempotency_key_for(user).send_checked().await?;
    ///     }
    ///     Ok(())
    /// }
    /// ```
    ///
    /// # Panics
    ///
    /// Outside an attempt, as that function does.
    #[must_use]
    #[track_caller]
    fn idempotency_key_for(self, step: impl Display) -> Self;

    /// Sends the request with the time left, and turns a 4xx or 5xx status into an [`Error`]
    /// that has the server's hints.
    ///
    /// Without a key, a POST, a PATCH or any other method that is not known to be idempotent marks
    /// an effect, so the attempt is not repeated unless the failure proves that there was none.
    /// GET, HEAD, OPTIONS, TRACE, PROPFIND, QUERY, REPORT and SEARCH are known to be idempotent, as
    /// are PUT and DELETE without a condition such as `If-Match`.
    fn send_checked(self) -> impl Future<Output = Result<Response, Error>> + Send;
}

impl RequestBuilderExt for RequestBuilder {
    fn idempotency_key(self) -> Self {
        key::set(self, None)
    }

    fn idempotency_key_for(self, step: impl Display) -> Self {
        key::set(self, Some(&step.to_string()))
    }

    async fn send_checked(self) -> Result<Response, Error> {
        let (client, request) = self.build_split();
        let mut request = request?;
        let limits = own_timeout(request.headers()).into_iter().chain(request.timeout().copied());
        if let Some(millis) = millis_left(limits) {
            request.headers_mut().insert(TIMEOUT, millis.into());
        }
        if let Some(priority) = own_priority() {
            request
                .headers_mut()
                .entry(PRIORITY)
                .or_insert(http::HeaderValue::from_static(priority));
        }
        let checked = Checked::check(&mut request).map_err(|_| Error::unsent())?;
        let sending = Sending::new(request.method(), request.headers());

        let in_flight = (sending.kind != MethodKind::Read).then(|| InFlight(sending.key.clone()));
        let mut result = execute(&client, request, sending.kind, sending.keyed).await;
        in_flight.into_iter().for_each(InFlight::end);
        #[cfg(feature = "test-util")]
        if sending.kind == MethodKind::Write
            && !sending.keyed
            && result.is_ok()
            && is_lost_by_a_sweep()
        {
            result = Err(Error::lost());
        }
        let Err(error) = &mut result else { return result };
        let was_turned_away =
            error.verdict_mut().no_effect || error.status() == Some(StatusCode::UNAUTHORIZED);
        checked.failed(was_turned_away);
        sending.failed(error.verdict_mut());
        result
    }
}

/// A write, with its key. If this is dropped, the body has stopped waiting for its answer.
struct InFlight(Option<String>);

impl InFlight {
    fn end(mut self) {
        let key = self.0.take();
        std::mem::forget(self);
        context::innermost(|scope| key.map(|key| scope.notes.effects.doubt.note_key(key, true)));
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        context::innermost(|scope| scope.notes.effects.doubt.raise(self.0.take()));
    }
}

/// For a write with no key, which is repeated only on the word of `idempotent = true`.
#[cfg(feature = "test-util")]
fn is_lost_by_a_sweep() -> bool {
    let (frame, environment) =
        (context::enclosing(), crate::report::environment::Environment::current());
    let watched = frame.filter(|frame| frame.is_idempotent).zip(environment.sweep.as_ref());
    watched.is_some_and(|(frame, run)| crate::base::sync::lock(run).note_request(frame.function))
}

async fn execute(
    client: &Client,
    mut request: Request,
    kind: MethodKind,
    keyed: bool,
) -> Result<Response, Error> {
    // Reads too, since a caller that says `idempotent = false` may know of a GET that writes.
    let witness = Witness::attach(&mut request);
    let url = request.url().clone();
    let mut pending = client.execute(request);
    let mut error = match waits::accounted(&mut pending).await.map(response::accounted) {
        Ok(response) if !is_error(response.status()) => return Ok(response),
        Ok(response) => Error::of_response(response, keyed),
        Err(error) => Error::of_last_request(error),
    };
    // A redirect that keeps the method keeps the body too.
    let moved = error.response().is_some_and(|response| !is_same(response.url(), &url));
    let verdict = error.verdict_mut();
    // reqwest's own retries of a refused stream use up the witness of a request with no body.
    let refused_read = kind == MethodKind::Read && verdict.class == Class::RefusedStream;
    verdict.no_effect &= witness.saw_no_redirect(pending) && !moved || refused_read;
    Err(error)
}
