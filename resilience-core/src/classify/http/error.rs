//! The error of an HTTP call.

use std::fmt;

use reqwest::{Response, StatusCode};
use tokio::time::error::Elapsed;

use super::hints::Hints;
use super::key::NAME_THE_STEP;
use super::reqwest_error::{of_error, of_last_request};
use super::status::of_response;
use crate::classify::chain::{ErrorLink, TIMED_OUT, links};
use crate::classify::registered;
use crate::classify::transient::{Transient, Verdict, transient_by};
use crate::classify::transport::local;

/// The most that [`Error::read_text`] reads.
const MAX_TEXT_BYTES: usize = 64 * 1024;

/// An error status with its response, a failure of reqwest, tokio's timeout, or the library's own error.
///
/// Unlike `reqwest::Error`, it keeps the server's hints, and it never prints a URL or a
/// header. Its `source()` is the `reqwest::Error` without its URL, or the library's error.
///
/// ```
/// async fn explain(error: resilience_core::http::Error) -> String {
///     let summary = error.to_string();
///     match error.into_response() {
///         Some(response) => response.text().await.unwrap_or(summary),
///         None => summary,
///     }
/// }
/// ```
pub struct Error(Box<Inner>);

struct Inner {
    cause: Cause,
    verdict: Verdict,
}

enum Cause {
    Status(Box<Response>),
    Reqwest(reqwest::Error),
    Limit(crate::report::error::Error),
    /// The body's own `tokio::time::timeout` passed, or a sweep lost the reply.
    Elapsed(Option<Elapsed>),
    /// A retry did not send a write that may have been an old one under a new key.
    Unsent,
}

impl Error {
    pub(super) fn of_response(response: Response, keyed: bool) -> Self {
        let verdict = of_response(response.status(), response.headers(), keyed);
        Self(Box::new(Inner { cause: Cause::Status(Box::new(response)), verdict }))
    }

    pub(super) fn unsent() -> Self {
        tracing::warn!(target: "resilience", "{NAME_THE_STEP}");
        #[cfg(feature = "test-util")]
        if let Some(run) = &crate::report::environment::Environment::current().sweep {
            crate::base::sync::lock(run).had_key_mismatch = true;
        }
        Self(Box::new(Inner { cause: Cause::Unsent, verdict: local("key_mismatch") }))
    }

    #[cfg(feature = "test-util")]
    pub(super) fn lost() -> Self {
        Self(Box::new(Inner { cause: Cause::Elapsed(None), verdict: TIMED_OUT }))
    }

    /// For a sender that can tell whether there was a redirect.
    pub(super) fn of_last_request(error: reqwest::Error) -> Self {
        Self::of_reqwest(of_last_request(&error), error)
    }

    fn of_reqwest(usual: Verdict, error: reqwest::Error) -> Self {
        let mut verdict = registered::decide(&error, || usual).unwrap_or(usual);
        // A rule sees only the error, and not whether a redirect came before it.
        verdict.no_effect &= usual.no_effect;
        Self(Box::new(Inner { verdict, cause: Cause::Reqwest(error.without_url()) }))
    }

    pub(super) fn verdict_mut(&mut self) -> &mut Verdict {
        &mut self.0.verdict
    }

    /// The error status, if the server sent one.
    pub fn status(&self) -> Option<StatusCode> {
        match &self.0.cause {
            Cause::Status(response) => Some(response.status()),
            Cause::Reqwest(error) => error.status(),
            Cause::Limit(_) | Cause::Elapsed(_) | Cause::Unsent => None,
        }
    }

    /// The response that had an error status, for its headers.
    pub fn response(&self) -> Option<&Response> {
        match &self.0.cause {
            Cause::Status(response) => Some(response),
            Cause::Reqwest(_) | Cause::Limit(_) | Cause::Elapsed(_) | Cause::Unsent => None,
        }
    }

    /// Reads the body that came with an error status. The error keeps its hints.
    ///
    /// ```
    /// use resilience_core::http::{self, RequestBuilderExt};
    ///
    /// async fn find(request: reqwest::RequestBuilder) -> Result<Option<String>, http::Error> {
    ///     let mut error = match request.send_checked().await {
    ///         Ok(response) => return Ok(Some(response.text().await?)),
    ///         Err(error) => error,
    ///     };
    ///     if error.read_text().await.contains("no_such_user") { Ok(None) } else { Err(error) }
    /// }
    /// ```
    ///
    /// It gives the first 64 KiB at most, as UTF-8 with invalid bytes replaced. A body that is cut
    /// off gives what arrived, and an error with no response gives nothing. What has been read is
    /// gone from the response.
    ///
    /// If the read is cancelled, as when the attempt times out on a body that never ends, the attempt
    /// gets the server's wait and any advice not to retry. A read that ends leaves the attempt as it was.
    pub async fn read_text(&mut self) -> String {
        let Cause::Status(response) = &mut self.0.cause else { return String::new() };
        let hints = Hints::guard(self.0.verdict);
        let mut body = Vec::new();
        while body.len() < MAX_TEXT_BYTES {
            let Ok(Some(chunk)) = response.chunk().await else { break };
            body.extend(chunk.iter().take(MAX_TEXT_BYTES - body.len()));
        }
        hints.disarm();
        String::from_utf8_lossy(&body).into_owned()
    }

    /// The response that had an error status. To read its body and still return the error, use
    /// [`read_text`](Self::read_text).
    pub fn into_response(self) -> Option<Response> {
        match self.0.cause {
            Cause::Status(response) => Some(*response),
            Cause::Reqwest(_) | Cause::Limit(_) | Cause::Elapsed(_) | Cause::Unsent => None,
        }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        Self::of_reqwest(of_error(&error), error)
    }
}

impl From<crate::report::error::Error> for Error {
    fn from(error: crate::report::error::Error) -> Self {
        Self(Box::new(Inner { verdict: error.verdict(), cause: Cause::Limit(error) }))
    }
}

impl From<Elapsed> for Error {
    fn from(error: Elapsed) -> Self {
        Self(Box::new(Inner { verdict: TIMED_OUT, cause: Cause::Elapsed(Some(error)) }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.0.cause, self.status()) {
            (Cause::Limit(error), _) => error.fmt(f),
            (Cause::Unsent, _) => {
                write!(f, "not sent, as an earlier attempt may have written: {NAME_THE_STEP}")
            }
            (_, Some(status)) => write!(f, "the server answered {status}"),
            (_, None) => write!(f, "HTTP request failed ({})", self.0.verdict.label),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("http::Error").field(&format_args!("{self}")).finish()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match &self.0.cause {
            Cause::Status(_) | Cause::Unsent => None,
            Cause::Reqwest(error) => below_urls(error),
            Cause::Limit(error) => Some(error),
            Cause::Elapsed(error) => Some(error.as_ref()?),
        }
    }
}

/// The part of a chain that shows no URL. A refused redirect has one in a nested error, where
/// it cannot be removed.
fn below_urls(error: ErrorLink<'_>) -> Option<ErrorLink<'_>> {
    let has_url = |link: &ErrorLink<'_>| {
        link.downcast_ref::<reqwest::Error>().is_some_and(|error| error.url().is_some())
    };
    links(error).filter(has_url).last().map_or(Some(error), |link| link.source())
}

transient_by!(Error, |error| error.0.verdict);
