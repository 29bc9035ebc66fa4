//! Tells an attempt what a request may have changed, whichever client sends it.

use http::{HeaderMap, Method, StatusCode};
use uuid::{Uuid, Version};

use super::method::{KEY, MethodKind, has_key};
use super::status::{is_error, of_response};
use super::{StatusError, chosen_key};
use crate::classify::transient::Verdict;
use crate::context::effects::Effect;
use crate::context::pending::{PendingEffect, PendingWrite};
use crate::context::waits::Announcement;
use crate::context::{self, Role};

/// Turns a 4xx or 5xx status from any client into an error that has the server's hints.
///
/// ```
/// use http::{HeaderMap, Method, StatusCode};
/// use resilience_core::{Transient, http::classify};
/// use std::time::Duration;
///
/// let (sent, mut received) = (HeaderMap::new(), HeaderMap::new());
/// received.insert("retry-after", 7.into());
/// let error = classify(&Method::GET, &sent, StatusCode::TOO_MANY_REQUESTS, &received).unwrap_err();
/// assert!(error.is_transient());
/// assert_eq!(error.retry_after(), Some(Duration::from_secs(7)));
/// ```
///
/// A POST, a PATCH or any other method that is not known to be idempotent needs an
/// `Idempotency-Key` to be repeated. Without one, this [marks an effect](crate::attempt::mark_effect)
/// whatever the status, so the attempt is the last. Outside an attempt, as in a spawned task, there
/// is nothing to mark, so the error is permanent instead.
///
/// Even a 429 is no proof that nothing was written, since the client may have been redirected to it
/// after the write. If yours follows no redirects, use [`Sending::answered_directly`].
///
/// Call it straight after the request. One that times out or loses its connection never gets this
/// far, and is retried only if a [`Sending`] has said what it was.
pub fn classify(
    method: &Method,
    request_headers: &HeaderMap,
    status: StatusCode,
    response_headers: &HeaderMap,
) -> Result<(), StatusError> {
    let sending = Sending::of_other_client(method, request_headers);
    if sending.is_accounted_for {
        Announcement::of_the_last_operation();
    }
    sending.answered(status, response_headers, false)
}

/// A request on its way. It lets the attempt repeat a read or a keyed write, and no other.
///
/// Start it in the attempt, just before the client sends. If it is dropped, as by `?` or a timeout,
/// the request may have been carried out. Its two other endings can prove that it was not.
///
/// ```
/// use resilience_core::http::Sending;
/// use std::io;
///
/// #[resilience_core::resilient(retries = 3)]
/// async fn post(sent: &mut u32) -> io::Result<()> {
///     let _sending = Sending::start(&http::Method::POST, &http::HeaderMap::new());
///     *sent += 1;
///     Err(io::ErrorKind::ConnectionReset.into())
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let mut sent = 0;
/// post(&mut sent).await.unwrap_err();
/// assert_eq!(sent, 1);
/// # }
/// ```
#[derive(Debug)]
#[must_use = "keep it until the request ends, with `let _sending = ...`"]
pub struct Sending {
    pub(super) kind: MethodKind,
    pub(super) keyed: bool,
    effect: Option<PendingEffect>,
    write: Option<PendingWrite>,
    /// A write's.
    pub(super) key: Option<String>,
    /// Under what the enclosing attempts have listed it.
    listed_as: Option<Uuid>,
    /// Whether all of that says enough of it. Otherwise its wait is unseen.
    is_accounted_for: bool,
    _announcement: Option<Announcement>,
}

impl Sending {
    /// Says that a request with this method and these headers is about to be sent.
    pub fn start(method: &Method, request_headers: &HeaderMap) -> Self {
        let sending = Self::of_other_client(method, request_headers);
        Self { _announcement: sending.is_accounted_for.then(Announcement::new), ..sending }
    }

    pub(super) fn new(method: &Method, headers: &HeaderMap) -> Self {
        let (kind, keyed) = (MethodKind::of(method, headers), has_key(headers));
        let is_unkeyed_write = kind == MethodKind::Write && !keyed;
        let effect = is_unkeyed_write.then(|| PendingEffect::open(Effect::Write)).flatten();
        let write = (kind != MethodKind::Read).then(PendingWrite::open);
        let key = headers.get(KEY).filter(|_| write.is_some());
        let key = key.map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
        if let Some(key) = &key {
            context::innermost(|scope| scope.notes.effects.doubt.note_key(key.clone(), false));
        }
        Self {
            kind,
            keyed,
            effect,
            write,
            key,
            listed_as: None,
            is_accounted_for: true,
            _announcement: None,
        }
    }

    /// Nothing can stop another client's request. So a key that has changed can only end the
    /// retries, and one that may be made afresh in each attempt cannot allow the first.
    fn of_other_client(method: &Method, headers: &HeaderMap) -> Self {
        let (sending, uuid) = (Self::new(method, headers), chosen_key::as_uuid(headers));
        if sending.kind != MethodKind::Write
            || !sending.keyed
            || uuid.is_some_and(chosen_key::is_ours)
        {
            return sending;
        }
        let key = chosen_key::digest(headers);
        let listed_as = chosen_key::admit(key, None, |_| true).ok().map(|()| key);
        if listed_as.is_none() {
            context::innermost(|scope| scope.notes.effects.raise(Effect::Unrepeatable));
        }
        let version = uuid.and_then(|uuid| uuid.get_version());
        let is_random = matches!(version, Some(Version::Random | Version::SortRand));
        Self { listed_as, is_accounted_for: !is_random, ..sending }
    }

    /// As [`classify`], for a client that follows no redirects and makes no retries of its own.
    ///
    /// A status such as 429 then proves that nothing was written, so even a POST without a key is
    /// retried. With any other client, that could repeat a write.
    pub fn answered_directly(
        self,
        status: StatusCode,
        response_headers: &HeaderMap,
    ) -> Result<(), StatusError> {
        self.answered(status, response_headers, true)
    }

    /// Says that the request reached no server, so the attempt may be repeated.
    ///
    /// A failure to connect proves that only if the client follows no redirects and makes no
    /// retries of its own.
    pub fn never_sent(self) {
        self.effect.into_iter().for_each(PendingEffect::lift);
        self.write.into_iter().for_each(PendingWrite::lift);
        self.listed_as.into_iter().for_each(chosen_key::note_turned_away);
    }

    fn answered(
        self,
        status: StatusCode,
        headers: &HeaderMap,
        directly: bool,
    ) -> Result<(), StatusError> {
        if !is_error(status) {
            return Ok(());
        }
        let mut verdict = of_response(status, headers, self.keyed);
        verdict.no_effect &= directly;
        // The error may yet reach an attempt, from a task or a thread that it spawned.
        let is_unmarked = self.kind == MethodKind::Write && !self.keyed && self.effect.is_none();
        verdict.transient &= verdict.no_effect || !is_unmarked;
        self.failed(&mut verdict);
        Err(StatusError { status, verdict })
    }

    pub(super) fn failed(self, verdict: &mut Verdict) {
        if self.key.is_some() {
            context::innermost(|scope| scope.notes.effects.doubt.note_failure());
        }
        // The body may turn this error into one that says less.
        if self.write.is_some() && verdict.leaves_doubt() {
            context::innermost(|scope| scope.notes.effects.doubt.raise(self.key.clone()));
        }
        verdict.ends_a_write = self.kind == MethodKind::Write
            && !self.keyed
            && !verdict.no_effect
            && !context::enclosing().is_some_and(|frame| frame.is_idempotent);
        if verdict.no_effect {
            self.never_sent();
            // The caller gets only the last error, and will take its word for the whole call.
            verdict.no_effect =
                context::innermost(|scope| scope.notes.effects.include_an_unproven_write())
                    != Some(true);
        }
        if verdict.already_retried && verdict.transient {
            // A handler with no attribute in between passes the mark on as well.
            context::innermost(|scope| {
                scope.notes.nested_gave_up |= scope.frame.role == Role::Request
            });
        }
    }
}
