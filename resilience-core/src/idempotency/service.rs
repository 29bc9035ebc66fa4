//! One request, as its client sees it: checked, then run, replayed, kept waiting or refused.

use std::future::{Future, poll_fn};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response};
use http_body::Body;
use tokio::sync::oneshot;
use tower_service::Service;
use tracing::Instrument;

use super::answer::Answer;
use super::holder::{Bid, Holder};
use super::layer::{IdempotencyLayer, Shared};
use super::problem::Problem;
use super::request::{self, Identity, Unread};
use super::store::Found;
use crate::base::time::{Nanos, Time};
use crate::classify::headers::{REPLAYED, SHOULD_RETRY, callers_time};
use crate::context::{self, Role};
use crate::integration::wire::{Claimed, HeldSlots, Token};
use crate::outcome::event::KeyOutcome;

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
    pub(super) inner: S,
    pub(super) layer: IdempotencyLayer,
}

impl<S, In, Out> Service<Request<In>> for IdempotencyService<S>
where
    S: Service<Request<In>, Response = Response<Out>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Send,
    In: Body + From<Bytes> + Send + 'static,
    Out: Body + From<Bytes> + Send + 'static,
{
    type Response = Response<Out>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Out>, S::Error>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let Self { mut inner, layer: IdempotencyLayer(shared) } = self.clone();
        // A second layer on the same route would wait for the first one's claim.
        let is_write = [Method::POST, Method::PATCH].contains(request.method())
            && request.extensions().get::<Claimed>().is_none();
        let key = match is_write.then(|| request::key(request.headers()).transpose()).flatten() {
            Some(key) => key,
            None if is_write && shared.settings.require_key => Err(Problem::MissingKey),
            None => {
                return Box::pin(async move {
                    poll_fn(|cx| inner.poll_ready(cx)).await?;
                    inner.call(request).await
                });
            }
        };
        Box::pin(async move {
            let patience = patience(&shared, &request);
            match read(&shared, key, request).await {
                Ok((identity, head, body)) => {
                    serve(shared, inner, identity, (head, body), patience).await
                }
                Err(problem) => Ok(refuse(&shared, problem)),
            }
        })
    }
}

/// When a repeat stops waiting for the first request.
fn patience<In>(shared: &Shared, request: &Request<In>) -> Time {
    let now = Time::now();
    let stated = callers_time(request.headers()).map_or(Nanos::MAX, Nanos::of);
    let left = stated.min(context::deadline() - now);
    let last_moment = (now + left).before(REPLY_MARGIN.min(left.divided_by(2)));
    last_moment.min(now + Nanos::of(shared.settings.max_wait))
}

async fn read(
    shared: &Shared,
    key: Result<Vec<u8>, Problem>,
    request: Request<impl Body>,
) -> Result<(Identity, Parts, Bytes), Problem> {
    let (key, (head, body), most) = (key?, request.into_parts(), shared.settings.max_body);
    let scope = (shared.scope)(&head).ok_or(Problem::NoScope)?;
    let body = request::collect(body, most).await.map_err(|unread| match unread {
        Unread::TooLarge => Problem::TooLarge(most),
        Unread::CutOff => Problem::CutOff,
    })?;
    Ok((Identity::of(shared.store.service(), &scope, &key, &head, &body), head, body))
}

async fn serve<S, In, Out>(
    shared: Arc<Shared>,
    inner: S,
    identity: Identity,
    (mut head, body): (Parts, Bytes),
    patience: Time,
) -> Result<Response<Out>, S::Error>
where
    S: Service<Request<In>, Response = Response<Out>> + Send + 'static,
    S::Future: Send,
    S::Error: Send,
    In: From<Bytes> + Send + 'static,
    Out: Body + From<Bytes> + Send + 'static,
{
    head.extensions.insert(identity.outgoing);
    head.extensions.insert(Claimed);
    let mut job = (inner, Request::from_parts(head, In::from(body)));
    let mut token = Token::take(&mut job.1);
    Token::pass_inward(token.clone(), &mut job.1);
    let (mut look, mut takes_over) = (FIRST_LOOK, false);
    let mut believed_from = None;
    loop {
        let Some(holder) = Holder::new(&shared, &identity, takes_over) else {
            shared.reporter.warn("too many requests with keys are running; raise `max_concurrent`");
            return Ok(unavailable(&shared, token, &job.1));
        };
        // In a task, so that a client that leaves can strand neither a claim nor a handler.
        let (reply, replied) = oneshot::channel();
        let slots = HeldSlots::of(&job.1);
        tokio::spawn(holder.bid(job, slots, reply).in_current_span());
        let found = match replied.await {
            Ok(Bid::Ran(result, marks)) => {
                context::innermost(|scope| {
                    if scope.frame.role == Role::Request {
                        marks.leave_on(&mut scope.notes);
                    }
                });
                return result;
            }
            Ok(Bid::Lost(found, returned)) => {
                job = returned;
                found
            }
            Err(_runtime_is_stopping) => return Ok(refuse(&shared, Problem::Unknown)),
        };
        let (now, lease) = (Time::now(), Nanos::of(shared.settings.lease));
        let left = patience - now;
        // While a store is down nobody can renew, so a live holder gets a moment to catch up.
        let found = match found {
            Some(Found::Lapsed) => {
                let from = *believed_from.get_or_insert(now + GRACE.min(lease.divided_by(3)));
                let is_doubted =
                    now < from.min(patience) || shared.reporter.has_failed_within(lease, now);
                if !is_doubted
                    && shared.settings.safe_to_rerun
                    && !std::mem::replace(&mut takes_over, true)
                {
                    continue;
                }
                Some(if is_doubted { Found::Running } else { Found::Lapsed })
            }
            other => other,
        };
        return Ok(match found {
            Some(Found::Running) if left > Nanos::ZERO => {
                tokio::time::sleep(look.min(left).duration()).await;
                // The first request may write, so no later refusal can say that nothing happened.
                (look, token) = (look.times(2).min(LONGEST_LOOK), None);
                Token::take(&mut job.1);
                continue;
            }
            Some(Found::Running) => refuse(&shared, Problem::Running),
            Some(Found::Mismatch) => refuse(&shared, Problem::Mismatch),
            Some(Found::Lapsed) => replay(&shared, Some(Answer::Unknown)),
            Some(Found::Finished(bytes)) => replay(&shared, Answer::read(bytes)),
            Some(Found::Unreadable) => replay(&shared, None),
            Some(Found::Granted) | None => unavailable(&shared, token, &job.1),
        });
    }
}

fn refuse<Out: From<Bytes>>(shared: &Shared, problem: Problem) -> Response<Out> {
    shared.reporter.note(problem.outcome());
    problem.response()
}

fn unavailable<In, Out: From<Bytes>>(
    shared: &Shared,
    token: Option<Token>,
    request: &Request<In>,
) -> Response<Out> {
    let mut response = refuse(shared, Problem::Unavailable);
    if let Some(token) = token {
        token.echo(request, response.headers_mut());
    }
    response
}

fn replay<Out: From<Bytes>>(shared: &Shared, answer: Option<Answer>) -> Response<Out> {
    let mut response = match answer {
        Some(Answer::Response(status, headers, body)) => {
            shared.reporter.note(KeyOutcome::Replayed);
            let mut response = Response::new(body.into());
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
