//! One request, as its client sees it: checked, then run, replayed, kept waiting or refused.

use std::future::{Future, poll_fn};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::TRAILER;
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response};
use http_body::Body;
use tokio::sync::oneshot;
use tower_layer::Layer;
use tower_service::Service;
use tracing::Instrument;

use super::answer::Answer;
use super::body::{IdempotencyBody, Unread, Whole};
use super::holder::{Answered, Bid, Holder};
use super::layer::{IdempotencyLayer, LayerState};
use super::problem::Problem;
use super::request::{self, Identity};
use super::store::Found;
use crate::base::time::{Nanos, Time};
use crate::classify::headers::{REPLAYED, SHOULD_RETRY, callers_time};
use crate::context::{self, waits};
use crate::report::event::KeyOutcome;
use crate::server::wire::{Claimed, HeldSlots};

/// A repeat asks the store again after this long, then after twice as long, up to the second.
const FIRST_LOOK: Nanos = Nanos::from_millis(5);
const LONGEST_LOOK: Nanos = Nanos::from_millis(250);
/// How long a lease must be seen to have lapsed. A live holder tries to renew more often.
const GRACE: Nanos = Nanos::from_millis(1_500);
/// A 409 must reach the caller before its deadline does.
const REPLY_MARGIN: Nanos = Nanos::from_millis(100);

/// The service of an [`IdempotencyLayer`]. It is always ready.
#[derive(Clone, Debug)]
pub struct IdempotencyService<S> {
    inner: S,
    layer: IdempotencyLayer,
}

impl<S> Layer<S> for IdempotencyLayer {
    type Service = IdempotencyService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        IdempotencyService { inner, layer: self.clone() }
    }
}

impl<S, In, Out> Service<Request<In>> for IdempotencyService<S>
where
    S: Service<Request<In>, Response = Response<Out>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Send,
    In: Body + From<Bytes> + Send + 'static,
    Out: Body + Send + 'static,
{
    type Response = Response<IdempotencyBody<Out>>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, S::Error>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let Self { mut inner, layer: IdempotencyLayer(shared) } = self.clone();
        // A second layer on the same route would wait for the first one's claim.
        let needs_key = [Method::POST, Method::PATCH].contains(request.method());
        let is_write = (needs_key || [Method::PUT, Method::DELETE].contains(request.method()))
            && request.extensions().get::<Claimed>().is_none();
        let key = match is_write.then(|| request::key(request.headers()).transpose()).flatten() {
            Some(key) => key,
            None if is_write && needs_key && shared.settings.require_key => {
                Err(Problem::MissingKey)
            }
            None => {
                return Box::pin(async move {
                    poll_fn(|cx| inner.poll_ready(cx)).await?;
                    Ok(inner.call(request).await?.map(IdempotencyBody::passing_on))
                });
            }
        };
        // The handler's own waits are judged where it runs. To a layer further out, these are ours.
        Box::pin(waits::accounted(async move {
            let patience = patience(&shared, &request);
            match read(&shared, key, request).await {
                Ok((identity, head, body)) => {
                    serve(shared, inner, identity, (head, body), patience).await
                }
                Err(problem) => Ok(refuse(&shared, problem)),
            }
        }))
    }
}

/// When a repeat stops waiting for the first request.
fn patience<In>(shared: &LayerState, request: &Request<In>) -> Time {
    let now = Time::now();
    let stated = callers_time(request.headers()).map_or(Nanos::MAX, Nanos::of);
    let left = stated.min(context::deadline() - now);
    let last_moment = (now + left).before(REPLY_MARGIN.min(left.divided_by(2)));
    last_moment.min(now + Nanos::of(shared.settings.max_wait))
}

async fn read(
    shared: &LayerState,
    key: Result<Vec<u8>, Problem>,
    request: Request<impl Body>,
) -> Result<(Identity, Parts, Bytes), Problem> {
    let (key, (head, body), most) = (key?, request.into_parts(), shared.settings.max_body);
    let scope = (shared.scope)(&head).ok_or(Problem::NoScope)?;
    let body =
        Whole::read(body, most).await.map(|whole| whole.data).map_err(|unread| match unread {
            Unread::TooLarge => Problem::TooLarge(most),
            Unread::CutOff => Problem::CutOff,
        })?;
    Ok((Identity::of(shared.store.service(), &scope, &key, &head, &body), head, body))
}

async fn serve<S, In, Out>(
    shared: Arc<LayerState>,
    inner: S,
    identity: Identity,
    (mut head, body): (Parts, Bytes),
    patience: Time,
) -> Answered<Out, S::Error>
where
    S: Service<Request<In>, Response = Response<Out>> + Send + 'static,
    S::Future: Send,
    S::Error: Send,
    In: From<Bytes> + Send + 'static,
    Out: Body + Send + 'static,
{
    head.extensions.insert(identity.outgoing);
    head.extensions.insert(Claimed);
    let slots = head.extensions.get::<HeldSlots>().cloned().unwrap_or_default();
    let copies = shared.repeats.of(&identity);
    let body = copies.body.get_or_init(|| body).clone();
    let mut job = (inner, Request::from_parts(head, In::from(body)));
    let earlier = copies.arrivals.fetch_add(1, Relaxed);
    let Some(mut turn) = copies.turn(patience, || slots.give_back()).await else {
        return Ok(refuse(&shared, Problem::Running));
    };
    if let Some((found, _)) = turn.last.clone().filter(|(_, arrivals)| *arrivals > earlier) {
        return Ok(answer(&shared, &identity, found));
    }
    let (mut look, mut takes_over) = (FIRST_LOOK, false);
    loop {
        let Some(holder) = Holder::new(&shared, &identity, takes_over) else {
            shared.reporter.warn(
                "a tenant has its share of requests with keys running; raise `max_concurrent`",
            );
            return Ok(refuse(&shared, Problem::Crowded));
        };
        // In a task, so that a client that leaves can strand neither a claim nor a handler.
        let (reply, replied) = oneshot::channel();
        tokio::spawn(holder.bid(job, (turn, slots.clone(), slots.keep()), reply).in_current_span());
        let found;
        (found, job, turn) = match replied.await {
            Ok(Bid::Ran(result, conduct)) => {
                conduct.pass_outward();
                return result;
            }
            Ok(Bid::Lost(found, job, turn)) => (found, job, turn),
            Err(_runtime_is_stopping) => return Ok(refuse(&shared, Problem::Unknown)),
        };
        let (now, lease) = (Time::now(), Nanos::of(shared.settings.lease));
        // While a store is down nobody can renew, so a live holder gets a moment to catch up.
        let is_running = match found {
            Some(Found::Lapsed) => {
                let from = *turn.believed_from.get_or_insert(now + GRACE.min(lease.divided_by(3)));
                now < from.min(patience) || shared.reporter.has_failed_within(lease, now)
            }
            Some(Found::Running) => {
                turn.believed_from = None;
                true
            }
            _ => false,
        };
        copies.is_running.store(is_running, Relaxed);
        if is_running && now < patience {
            slots.give_back();
            tokio::time::sleep(look.min(patience - now).duration()).await;
            look = look.times(2).min(LONGEST_LOOK);
        } else if is_running {
            return Ok(refuse(&shared, Problem::Running));
        } else if found == Some(Found::Lapsed) && shared.settings.safe_to_rerun && !takes_over {
            takes_over = true;
        } else {
            // A copy that is out of time cuts the grace short for itself alone.
            if found != Some(Found::Lapsed) || turn.believed_from <= Some(now) {
                turn.last = Some((found.clone(), copies.arrivals.load(Relaxed)));
            }
            return Ok(answer(&shared, &identity, found));
        }
    }
}

/// For a request whose handler will not run.
fn answer<Out>(
    shared: &LayerState,
    request: &Identity,
    found: Option<Found>,
) -> Response<IdempotencyBody<Out>> {
    let answer = match found {
        None | Some(Found::Granted { .. }) => return refuse(shared, Problem::Unavailable),
        Some(Found::Running) => return refuse(shared, Problem::Running),
        Some(Found::Mismatch) => return refuse(shared, Problem::Mismatch),
        Some(Found::Lapsed) => Some(Answer::Unknown),
        Some(Found::Finished(bytes)) => Answer::read(bytes),
        Some(Found::Unreadable) => None,
    };
    match &answer {
        Some(Answer::Response { route: Some(route), .. }) if *route != request.route => {
            refuse(shared, Problem::Mismatch)
        }
        // The warning must say which write to look for.
        Some(Answer::Unknown) => {
            tracing::warn_span!(target: "resilience", "repeat", request_key = %request.outgoing)
                .in_scope(|| replay(shared, answer))
        }
        _ => replay(shared, answer),
    }
}

fn refuse<Out: From<Bytes>>(shared: &LayerState, problem: Problem) -> Response<Out> {
    shared.reporter.note(problem.outcome());
    problem.response()
}

fn replay<Out>(shared: &LayerState, answer: Option<Answer>) -> Response<IdempotencyBody<Out>> {
    let mut response = match answer {
        Some(Answer::Response { status, mut headers, body, .. }) => {
            shared.reporter.note(KeyOutcome::Replayed);
            // HTTP/1 sends only the trailers that were announced.
            for name in body.trailers.keys() {
                let _ = headers.try_append(TRAILER, name.clone().into());
            }
            let mut response = Response::new(IdempotencyBody::of(body));
            (*response.status_mut(), *response.headers_mut()) = (status, headers);
            response
        }
        Some(Answer::NotKept(status)) => refuse(shared, Problem::NotKept(status)),
        Some(Answer::Unknown) => refuse(shared, Problem::Unknown),
        None => {
            shared.reporter.store_error("a record is damaged, or from a later release; its key is unusable until it expires");
            refuse(shared, Problem::Unreadable)
        }
    };
    // Only a full map refuses, and then the response is still right.
    let _ = response.headers_mut().try_insert(REPLAYED, HeaderValue::from_static("true"));
    if response.status().as_u16() >= 400 {
        // For clients that do not know the other header.
        let _ = response.headers_mut().try_insert(SHOULD_RETRY, HeaderValue::from_static("false"));
    }
    response
}
