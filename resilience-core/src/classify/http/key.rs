//! Puts an idempotency key on a request, and checks it again when the request is sent.

use std::hash::{DefaultHasher, Hash, Hasher};

use http::HeaderValue;
use reqwest::{Request, RequestBuilder};
use uuid::Uuid;

use super::chosen_key::{self, as_uuid};
use super::method::{KEY, MethodKind, has_key};
use crate::context::effects::{Effect, Effects};
use crate::context::key::{self, Taker};
use crate::context::pending::PendingEffect;
use crate::context::writes::{CannotTell, Content, Purpose, Target};
use crate::context::{self, attempt};

pub(super) const NAME_THE_STEP: &str = "a retry cannot tell this write from another; name each \
    write with `.idempotency_key_for(step)`, or give it a key of your own that stays the same";

fn warn() {
    tracing::warn!(target: "resilience", "{NAME_THE_STEP}");
}

fn write(request: &mut Request, key: Uuid) {
    if let Ok(value) = HeaderValue::try_from(key.to_string()) {
        request.headers_mut().insert(KEY, value);
    }
}

/// Gives the request the key of `step`, or else that of its method and path.
#[track_caller]
pub(super) fn set(builder: RequestBuilder, step: Option<&str>) -> RequestBuilder {
    attempt::take_key(Taker::Nobody);
    edit(builder, |request| {
        let issued = context::innermost(|scope| issue(&mut scope.notes.effects, request, step));
        // Outside the context, which a subscriber may use too.
        if issued.is_some_and(|issued| issued.is_err()) {
            warn();
        }
        issued != Some(Err(KeyTrouble::Unsendable))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum KeyTrouble {
    Unrepeatable,
    Unsendable,
}

fn issue(
    effects: &mut Effects,
    request: &mut Request,
    step: Option<&str>,
) -> Result<(), KeyTrouble> {
    // A step's name refines a key of ours. Any other key stays.
    let is_ours = as_uuid(request.headers()).is_some_and(|key| effects.writes().has_unsent(key));
    if has_key(request.headers()) && !(is_ours && step.is_some()) {
        if !is_ours {
            effects.writes().unchecked += 1;
        }
        return Ok(());
    }
    effects.key.take(Taker::Request);
    let (call, writes) = (effects.key, effects.writes());
    let target = Target::new(call.value, request.method().as_str(), request.url().path());
    let (key, purpose) = match (step, MethodKind::of(request.method(), request.headers())) {
        (Some(step), _) => (key::of_step(call.value, step), Purpose::Trusted),
        (None, MethodKind::Read) => (writes.first_key(&call, target), Purpose::Trusted),
        (None, _) => (writes.next_key(&call, target), Purpose::Write(target, content(request))),
    };
    write(request, key);
    let trouble = if writes.clashes(key, purpose) {
        KeyTrouble::Unsendable
    } else if writes.issue(key, purpose).is_err() {
        KeyTrouble::Unrepeatable
    } else {
        return Ok(());
    };
    effects.raise(Effect::Marked);
    Err(trouble)
}

/// A builder shows its request only when taken apart, and one that holds an error cannot be put
/// together again. Its `Debug` is all that tells that from one with a streamed body.
fn edit(builder: RequestBuilder, change: impl FnOnce(&mut Request) -> bool) -> RequestBuilder {
    if builder.try_clone().is_none() && format!("{builder:?}").starts_with("RequestBuilder { error")
    {
        return builder;
    }
    let (client, request) = builder.build_split();
    match request.ok().and_then(|mut request| change(&mut request).then_some(request)) {
        Some(request) => RequestBuilder::from_parts(client, request),
        // Another builder's error, so that nothing is sent.
        None => client.get(""),
    }
}

/// A request whose key has been checked against what earlier attempts sent.
#[derive(Default)]
pub(super) struct Checked {
    /// The key, if one of our calls chose it for this write.
    ours: Option<Uuid>,
    /// Under what the attempts that did not choose it have listed it.
    listed_as: Option<Uuid>,
    /// Nothing could show that the body of a retry is the same stream.
    streamed: Option<PendingEffect>,
}

impl Checked {
    /// Gives a write that was sent before the key that it had then.
    pub(super) fn check(request: &mut Request) -> Result<Self, CannotTell> {
        drop_ours_beside_the_authors(request);
        if !has_key(request.headers()) {
            return Ok(Self::default());
        }
        context::innermost(|scope| {
            let unchecked = &mut scope.notes.effects.writes().unchecked;
            *unchecked = unchecked.saturating_sub(1);
        });
        let (given, content) = (as_uuid(request.headers()), content(request));
        let taken_over = context::find(|scope| {
            let (given, effects) = (given?, &mut scope.notes.effects);
            let (call, writes) = (effects.key, effects.writes());
            let Purpose::Write(target, _) = writes.take_over(given)? else { return Some(None) };
            let admitted = writes.admit_ours(&call, given, target, content);
            if admitted.is_ok_and(|admitted| !admitted.is_recognisable) {
                effects.raise(Effect::Marked);
            }
            Some(Some((call, admitted)))
        });
        let (call, admitted) = match taken_over {
            Some(Some((call, admitted))) => (call, admitted?),
            None if MethodKind::of(request.method(), request.headers()) == MethodKind::Write
                && !given.is_some_and(chosen_key::is_ours) =>
            {
                let key = chosen_key::digest(request.headers());
                chosen_key::admit(key, Some(content), |_| true)?;
                return Ok(Self { listed_as: Some(key), ..Self::default() });
            }
            _ => return Ok(Self::default()),
        };
        write(request, admitted.key);
        if !admitted.is_recognisable {
            warn();
        }
        // A derived key lets a caller repeat the whole call, which then has no list to check.
        let listed_as =
            call.is_derived.then(|| Uuid::new_v5(&admitted.key, &content.to_be_bytes()));
        if let Some(key) = listed_as {
            let mut is_above = false;
            chosen_key::admit(key, Some(content), |scope| {
                let has_chosen = scope.notes.effects.key.value == call.value;
                let was_above = is_above;
                is_above |= has_chosen;
                was_above
            })?;
        }
        let streamed = is_streamed(request).then(|| PendingEffect::open(Effect::Marked)).flatten();
        Ok(Self { ours: Some(admitted.key), listed_as, streamed })
    }

    pub(super) fn failed(self, was_turned_away: bool) {
        self.listed_as
            .filter(|_| was_turned_away)
            .into_iter()
            .for_each(chosen_key::note_turned_away);
        let Some(key) = self.ours else { return };
        context::for_each(|scope| {
            let writes = scope.notes.effects.writes();
            if was_turned_away {
                writes.note_turned_away(key);
            }
            if self.streamed.is_none() {
                writes.note_failure(key);
            }
        });
        match self.streamed {
            Some(effect) if was_turned_away => effect.lift(),
            Some(_) => warn(),
            None => {}
        }
    }
}

/// `.header(..)` after `.idempotency_key()` adds a second value.
fn drop_ours_beside_the_authors(request: &mut Request) {
    let authors = request.headers().get_all(KEY).iter().skip(1).last().cloned();
    let ours = authors.as_ref().and(as_uuid(request.headers()));
    let was_ours =
        ours.and_then(|key| context::find(|scope| scope.notes.effects.writes().take_over(key)));
    if let Some((key, _)) = authors.zip(was_ours) {
        request.headers_mut().insert(KEY, key);
    }
}

fn is_streamed(request: &Request) -> bool {
    request.body().is_some_and(|body| body.as_bytes().is_none())
}

fn content(request: &Request) -> Content {
    let body = request.body().map_or(Some(&[][..]), reqwest::Body::as_bytes);
    let mut hasher = DefaultHasher::new();
    (request.method(), request.url().path(), request.url().query(), body).hash(&mut hasher);
    hasher.finish()
}
