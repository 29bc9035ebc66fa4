//! Puts an idempotency key on a request.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::Location;

use http::HeaderValue;
use reqwest::{Request, RequestBuilder};
use uuid::Uuid;

use super::method::{KEY, Kind, has_key};
use crate::context;
use crate::context::attempt;
use crate::context::effects::Effects;
use crate::context::request_keys::{Place, Target};

fn read(request: &Request) -> Option<Uuid> {
    Uuid::try_parse_ascii(request.headers().get(KEY)?.as_bytes()).ok()
}

fn write(request: &mut Request, key: Uuid) {
    if let Ok(value) = HeaderValue::try_from(key.to_string()) {
        request.headers_mut().insert(KEY, value);
    }
}

fn effects<R>(edit: impl FnOnce(&mut Effects) -> R) -> Option<R> {
    context::innermost(|scope| edit(&mut scope.notes.effects))
}

/// Gives the request the key of `step`, or else that of its method and path.
#[track_caller]
pub(super) fn set(builder: RequestBuilder, step: Option<&str>) -> RequestBuilder {
    let (call_key, at) = (attempt::idempotency_key(), Location::caller());
    edit(builder, |request| {
        let issued = |key| effects(|effects| effects.request_keys().has_issued(key));
        let is_ours = read(request).and_then(issued) == Some(true);
        if is_ours && step.is_none() {
            return;
        }
        if !is_ours && has_key(request.headers()) {
            tracing::warn!(
                target: "resilience",
                %at,
                "the request's own Idempotency-Key header was replaced; to send it, remove the \
                 call that sets the attempt's key"
            );
        }
        let (key, place) = match step {
            Some(step) => (attempt::step_key(call_key, step), None),
            None => by_target(request, call_key, at),
        };
        write(request, key);
        effects(|effects| {
            if !effects.request_keys().issue(key, place) {
                effects.note_write();
            }
        });
    })
}

fn by_target(request: &Request, call_key: Uuid, at: &Location<'_>) -> (Uuid, Option<Place>) {
    let target = Target::new(call_key, request.method().as_str(), request.url().path());
    let reads = Kind::of(request.method()) == Kind::Read;
    let chosen = effects(|effects| {
        let counted =
            if reads { Ok(Place::first(target)) } else { effects.request_keys().count(target) };
        if counted.is_err() {
            effects.mark();
        }
        let (keys, place) = (effects.request_keys(), counted.unwrap_or_else(|place| place));
        (keys.key(call_key, place), place, !reads && keys.should_warn(place))
    });
    let Some((key, place, warn)) = chosen else { return (call_key, None) };
    if warn {
        tracing::warn!(
            target: "resilience",
            %at,
            "several writes to one method and path, or writes around a checkpoint, get their keys by \
             their order, which is safe only if every attempt makes the same ones from the start; \
             name each write with `.idempotency_key_for(step)`"
        );
    }
    (key, (!reads).then_some(place))
}

/// A builder shows its request only when taken apart, and one that holds an error cannot be put
/// together again. Its `Debug` is all that tells that from one with a streamed body.
fn edit(builder: RequestBuilder, change: impl FnOnce(&mut Request)) -> RequestBuilder {
    if builder.try_clone().is_none() && format!("{builder:?}").starts_with("RequestBuilder { error")
    {
        return builder;
    }
    match builder.build_split() {
        (client, Ok(mut request)) => {
            change(&mut request);
            RequestBuilder::from_parts(client, request)
        }
        // Another builder's error, so that nothing is sent.
        (client, Err(_)) => client.get(""),
    }
}

/// A write that is being sent under the key of its place.
pub(super) struct Placed {
    place: Place,
    /// A copy that shares the body, hashed only if the write is turned away.
    request: Request,
}

impl Placed {
    /// Tells the attempt that gave the request its key that the sender will report on it.
    pub(super) fn take_over(request: &mut Request) -> Option<Self> {
        let given = read(request)?;
        let (place, key) = context::find(|scope| {
            let (call_key, keys) = scope.notes.effects.issued_keys()?;
            let Some(issued) = keys.take_over(given) else {
                return Some((None, keys.resumed_as(given, || content(request))?));
            };
            let place = issued.map(|place| keys.resume(place, || content(request)));
            let key = place.map_or(given, |place| keys.key(call_key, place));
            if let Some(content) = (key != given).then(|| content(request)).flatten() {
                keys.note_resumed(given, content, key);
            }
            Some((place, key))
        })?;
        if key != given {
            write(request, key);
        }
        Some(Self { place: place?, request: request.try_clone()? })
    }

    pub(super) fn turned_away(self) {
        let Some(content) = content(&self.request) else { return };
        // A target is derived from its call's key, so it means nothing to any other call.
        context::for_each(|scope| {
            if let Some((_, keys)) = scope.notes.effects.issued_keys() {
                keys.vacate(self.place, content);
            }
        });
    }
}

/// A hash of the URL and the body, unless that is streamed.
fn content(request: &Request) -> Option<u64> {
    let body = request.body().map_or(Some(&[][..]), reqwest::Body::as_bytes)?;
    let mut hasher = DefaultHasher::new();
    (request.url(), body).hash(&mut hasher);
    Some(hasher.finish())
}
