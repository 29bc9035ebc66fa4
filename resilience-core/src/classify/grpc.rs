//! gRPC through tonic 0.14.
//!
//! `tonic::Status` implements [`Transient`](crate::Transient) and `From<resilience_core::Error>`.
//! `tonic::Request` is not `Clone`, so an annotated function takes the message, and builds a
//! [`request`] for each attempt.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use tonic::{Code, ConnectError, Request, Status, TimeoutExpired};
use tonic_types::{RetryInfo, pb};

use super::chain::{ErrorLink, links};
use super::headers::{PRIORITY, RetryOrder, millis_left, own_priority, pushback, unless_shed};
use super::transient::{Class, Outcome, Transient, Verdict, transient_by};
use super::transport::{REFUSED_STREAM, is_unprocessed, of_connect, of_connection};
use crate::report::error::Cutoff;
use crate::report::error::Error;

/// How tonic words failures that it reports with no public type to recognise.
const HANDSHAKE_TIMED_OUT: &str = "TLS handshake timeout";
const SERVER_TIMED_OUT: &str = "Timeout expired";
const TRUNCATED: [&str; 3] = [
    "protocol error: missing grpc-status trailer",
    "Unexpected EOF decoding stream.",
    "Missing response message.",
];

/// A request that tells the server the [time left](crate::attempt::remaining), if limited, and a background priority.
///
/// ```
/// let request = resilience_core::grpc::request("ping");
/// assert_eq!(*request.get_ref(), "ping");
/// ```
pub fn request<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    // The time left is at most 292 years, far below where `set_timeout` panics.
    if let Some(millis) = millis_left([]) {
        request.set_timeout(Duration::from_millis(millis));
    }
    if let Some(priority) = own_priority() {
        request
            .metadata_mut()
            .insert(PRIORITY, tonic::metadata::MetadataValue::from_static(priority));
    }
    request
}

impl From<Error> for Status {
    /// `DeadlineExceeded` for a timeout and `Unavailable` for a refusal, with the error as source.
    fn from(error: Error) -> Self {
        let code = match error.0.limit {
            Cutoff::Expired(..) => Code::DeadlineExceeded,
            Cutoff::Refused(..) | Cutoff::Stopped => Code::Unavailable,
        };
        let mut status = Self::new(code, error.summary());
        status.set_source(Arc::new(error));
        status
    }
}

/// A status that a server sent has no source, so one with a source arose on this side.
fn of_source(source: ErrorLink<'_>) -> Option<Verdict> {
    if let Some(ours) = find::<Error>(source) {
        return Some(ours.verdict());
    }
    if let Some(connect) = find::<ConnectError>(source) {
        if connect.to_string().starts_with(HANDSHAKE_TIMED_OUT) {
            return Some(Verdict::transient("connect").without_effect());
        }
        return Some(of_connect(source));
    }
    if find::<TimeoutExpired>(source).is_some() {
        return Some(Verdict::timeout("grpc_timeout"));
    }
    // Only a failure to get a response comes wrapped in the channel's error, and just once.
    if source.source().is_some_and(is_unprocessed) {
        return Some(REFUSED_STREAM);
    }
    let stream = find::<h2::Error>(source);
    // h2's error has no `source()`, so the walk ends there.
    let lost = stream.filter(|stream| stream.is_io() || stream.is_reset() || stream.is_go_away());
    of_connection(source).or(lost.map(|_| Verdict::transient("connection_lost")))
}

fn find<E: std::error::Error + 'static>(source: ErrorLink<'_>) -> Option<&E> {
    links(source).find_map(|link| link.downcast_ref())
}

fn of_code(status: &Status, hinted: bool) -> Verdict {
    let truncated = || TRUNCATED.iter().any(|start| status.message().starts_with(start));
    // With a source it arose on this side, and says nothing of the server.
    let fault = if status.source().is_some() { Outcome::Ignore } else { Outcome::Failure };
    match status.code() {
        Code::Unavailable => Verdict::transient("grpc_unavailable").of_class(Class::Unavailable),
        Code::DeadlineExceeded => Verdict::timeout("grpc_deadline_exceeded"),
        // Contention, in a server that works.
        Code::Aborted => Verdict::transient("grpc_aborted").counting_as(Outcome::Success),
        // Without a hint it may be a quota, or a message that is too large. A hint is only a
        // header, so it allows the retry but does not make a failure for the breaker.
        Code::ResourceExhausted => Verdict {
            transient: hinted,
            over_quota: hinted,
            ..Verdict::permanent("grpc_resource_exhausted")
        },
        Code::Cancelled if status.message() == SERVER_TIMED_OUT => Verdict::timeout("grpc_timeout"),
        Code::Unknown | Code::Internal if truncated() => Verdict::transient("truncated_stream"),
        Code::Unknown => Verdict::permanent("grpc_unknown").counting_as(fault),
        Code::Internal => Verdict::permanent("grpc_internal").counting_as(fault),
        Code::DataLoss => Verdict::permanent("grpc_data_loss").counting_as(fault),
        Code::Unauthenticated => Verdict::permanent("grpc_unauthenticated"),
        Code::PermissionDenied => Verdict::permanent("grpc_permission_denied"),
        Code::InvalidArgument => Verdict::permanent("grpc_invalid_argument"),
        Code::NotFound => Verdict::permanent("grpc_not_found"),
        Code::AlreadyExists => Verdict::permanent("grpc_already_exists"),
        Code::FailedPrecondition => Verdict::permanent("grpc_failed_precondition"),
        Code::OutOfRange => Verdict::permanent("grpc_out_of_range"),
        Code::Unimplemented => Verdict::permanent("grpc_unimplemented"),
        _ => Verdict::permanent("grpc_rejected"),
    }
}

/// The delay of the `RetryInfo` in an encoded `google.rpc.Status`, unless it is negative.
///
/// tonic-types' own accessor overflows on a delay near `i64::MIN` seconds.
fn retry_delay(details: &[u8]) -> Option<Duration> {
    let details = pb::Status::decode(details).ok()?.details;
    let info = details.iter().find(|detail| detail.type_url == RetryInfo::TYPE_URL)?;
    let delay = pb::RetryInfo::decode(&*info.value).ok()?.retry_delay?;
    let (seconds, nanos) = (delay.seconds.try_into().ok()?, delay.nanos.try_into().ok()?);
    Some(Duration::from_secs(seconds).saturating_add(Duration::from_nanos(nanos)))
}

fn classify(status: &Status) -> Verdict {
    if let Some(verdict) = status.source().and_then(of_source) {
        return verdict;
    }
    let advice = pushback(status.metadata().as_ref())
        .or_else(|| retry_delay(status.details()).map(RetryOrder::Wait));
    let verdict = of_code(status, matches!(advice, Some(RetryOrder::Wait(_))));
    let verdict = unless_shed(verdict, status.metadata().as_ref());
    advice.map_or(verdict, |advice| advice.apply(verdict))
}

transient_by!(
    /// `Unavailable`, `DeadlineExceeded`, `Aborted`, `ResourceExhausted` with a hint, and a
    /// transport failure under any code are transient.
    Status,
    |status| classify(status)
);
