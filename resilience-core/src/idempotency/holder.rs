//! The task that claims a key, runs the handler to its end, and records what happened.

use std::future::{Future, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body::Body;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tower_service::Service;

use super::answer;
use super::layer::Shared;
use super::problem::Problem;
use super::request::{Identity, collect};
use super::store::{Claim, Found, Reply, StoreError};
use super::tasks::Place;
use crate::base::random;
use crate::base::time::{Nanos, Time};
use crate::classify::headers::REPLAYED;
use crate::context::waits::Waits;
use crate::context::{Frame, Notebook};
use crate::integration::wire::{NoEffect, WasShed, admit_a_write};
use crate::outcome::event::KeyOutcome;

/// The limit on one operation of a store.
const STORE_TIMEOUT: Duration = Duration::from_secs(2);
/// The longest wait before an operation that failed is made again.
const LONGEST_PAUSE: Nanos = Nanos::from_millis(1_000);

/// How long a store that is down is asked to record an answer, or to free a key.
const LONGEST_SETTLING: Nanos = Nanos::from_millis(600_000);
/// However short the `ttl`, a handler must not outlast its own record.
const LEAST_KEEP: Duration = Duration::from_secs(24 * 3_600);

/// How a bid for a key ended.
pub(super) enum Bid<Job, Out, E> {
    Ran(Result<Response<Out>, E>, Marks),
    /// With what the store said, if it answered. The handler has not run.
    Lost(Option<Found>, Job),
}

/// What a handler would have told the request's context, had it run in it.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    wrote: bool,
    nested_gave_up: bool,
}

impl Marks {
    pub(super) fn leave_on(self, notes: &mut Notebook) {
        notes.nested_gave_up |= self.nested_gave_up;
        if self.wrote {
            notes.effects.note_write();
        }
    }
}

pub(super) struct Holder {
    shared: Arc<Shared>,
    claim: Claim,
    _place: Place,
}

impl Holder {
    /// `None` if the layer has too many.
    pub(super) fn new(shared: &Arc<Shared>, identity: &Identity, takes_over: bool) -> Option<Self> {
        let settings = &shared.settings;
        let claim = Claim {
            id: identity.id,
            fingerprint: identity.fingerprint,
            owner: random::bytes(),
            lease: settings.lease,
            keep: settings.ttl.max(settings.max_age + settings.lease * 2).max(LEAST_KEEP),
            takes_over,
        };
        Some(Self {
            _place: shared.tasks.enter(settings.max_concurrent)?,
            shared: Arc::clone(shared),
            claim,
        })
    }

    #[allow(clippy::type_complexity)]
    pub(super) async fn bid<S, In, Out>(
        self,
        (inner, request): (S, Request<In>),
        slots: impl Send,
        reply: oneshot::Sender<Bid<(S, Request<In>), Out, S::Error>>,
    ) where
        S: Service<Request<In>, Response = Response<Out>>,
        Out: Body + From<Bytes>,
    {
        let (found, may_land) = self.claim().await;
        if found != Some(Found::Granted) {
            drop((slots, reply.send(Bid::Lost(found, (inner, request)))));
            if may_land {
                self.withdraw().await;
            }
            return;
        }
        self.shared.reporter.note(KeyOutcome::New);
        let (result, marks, answer) = self.renewing(self.run(inner, request)).await;
        // First, so that a client that has its response finds it recorded.
        let is_settled = self.settle(answer.as_ref()).await;
        drop((slots, reply.send(Bid::Ran(result, marks))));
        if !is_settled {
            self.keep_settling(answer.as_ref()).await;
        }
        if may_land && answer.is_none() {
            self.withdraw().await;
        }
    }

    async fn ask<T>(&self, operation: Reply<'_, T>) -> Result<T, StoreError> {
        let late = || StoreError {
            message: format!("the store gave no answer in {STORE_TIMEOUT:?}"),
            no_effect: false,
        };
        let result = timeout(STORE_TIMEOUT, operation).await.unwrap_or_else(|_| Err(late()));
        result.inspect_err(|error| self.shared.reporter.store_failed(&error.message))
    }

    /// What the store said. Also whether a claim went unanswered, and so may stand or land later.
    async fn claim(&self) -> (Option<Found>, bool) {
        match self.ask(self.shared.store.claim(&self.claim)).await {
            Ok(found) => (Some(found), false),
            Err(error) if error.no_effect => (None, false),
            // The reply was lost, as on a connection that had gone stale.
            Err(_) => (self.ask(self.shared.store.claim(&self.claim)).await.ok(), true),
        }
    }

    /// Releases a claim that may stand, and again a little later: a store that was stalled may come
    /// to the claim only after the release.
    async fn withdraw(&self) {
        self.keep_settling(None).await;
        sleep(LONGEST_PAUSE.duration()).await;
        self.settle(None).await;
    }

    /// Records the answer, or with none frees the key. It says whether the store heard.
    async fn settle(&self, answer: Option<&Bytes>) -> bool {
        let Shared { store, settings, .. } = &*self.shared;
        let operation = match answer {
            Some(answer) => store.complete(&self.claim, answer, settings.ttl),
            None => store.release(&self.claim),
        };
        self.ask(operation).await.is_ok()
    }

    async fn keep_settling(&self, answer: Option<&Bytes>) {
        let (last, mut pause) = (Time::now() + LONGEST_SETTLING, Nanos::from_millis(20));
        while !self.settle(answer).await && Time::now() < last {
            sleep(pause.divided_by(2).towards(pause, random::share()).duration()).await;
            pause = pause.times(2).min(LONGEST_PAUSE);
        }
    }

    async fn renewing<T>(&self, work: impl Future<Output = T>) -> T {
        let mut renewals = pin!(async {
            let last = Time::now() + Nanos::of(self.shared.settings.max_age);
            let mut pause = self.claim.lease / 3;
            loop {
                sleep(pause).await;
                if Time::now() >= last {
                    return std::future::pending::<()>().await;
                }
                pause = match self.ask(self.shared.store.renew(&self.claim)).await {
                    Ok(()) => self.claim.lease / 3,
                    Err(_) => (self.claim.lease / 6).min(LONGEST_PAUSE.duration() / 2),
                };
            }
        });
        let mut work = pin!(work);
        poll_fn(|cx| {
            let polled = work.as_mut().poll(cx);
            if polled.is_pending() {
                // A handler that keeps spending the task's budget must not starve its lease.
                let _ = pin!(tokio::task::coop::unconstrained(renewals.as_mut())).poll(cx);
            }
            polled
        })
        .await
    }

    /// Gives the client's result, and the answer to record, or none to free the key.
    async fn run<S, In, Out>(
        &self,
        mut inner: S,
        request: Request<In>,
    ) -> (Result<Response<Out>, S::Error>, Marks, Option<Bytes>)
    where
        S: Service<Request<In>, Response = Response<Out>>,
        Out: Body + From<Bytes>,
    {
        let (mut notes, mut was_called) = (Notebook::default(), false);
        let ended = {
            let mut handler = pin!(async {
                poll_fn(|cx| inner.poll_ready(cx)).await?;
                was_called = true;
                inner.call(request).await
            });
            let (frame, mut waits) = (Frame::request(Time::NEVER), Waits::NONE);
            catching(poll_fn(|cx| {
                frame.enter(&mut notes, &mut waits, || handler.as_mut().poll(cx))
            }))
            .await
        };
        notes.catch_up();
        let mut marks =
            Marks { wrote: notes.effects.include_a_write(), nested_gave_up: notes.nested_gave_up };
        let reruns = self.shared.settings.safe_to_rerun;
        let mut response = match ended.transpose() {
            Ok(Some(response)) => response,
            Ok(None) if reruns => return (Ok(Problem::Interrupted.response()), marks, None),
            Ok(None) => {
                self.shared.reporter.note(KeyOutcome::Unknown);
                return (Ok(Problem::Unknown.response()), marks, Some(answer::UNKNOWN));
            }
            Err(error) => {
                return (Err(error), marks, (was_called && !reruns).then_some(answer::UNKNOWN));
            }
        };
        // The handler may have passed on another service's.
        response.headers_mut().remove(REPLAYED);
        if response.extensions().get::<NoEffect>().is_some() {
            marks.wrote = false;
            return (Ok(response), marks, None);
        }
        if marks.wrote {
            admit_a_write(&mut response);
        }
        let was_turned_away = !marks.wrote
            && (matches!(response.status().as_u16(), 401 | 405 | 425 | 429)
                || response.extensions().get::<WasShed>().is_some());
        if was_turned_away || reruns && response.status().is_server_error() {
            return (Ok(response), marks, None);
        }
        let (response, answer) = self.keep(response).await;
        (Ok(response), marks, Some(answer))
    }

    async fn keep<Out: Body + From<Bytes>>(
        &self,
        response: Response<Out>,
    ) -> (Response<Out>, Bytes) {
        let (status, most): (StatusCode, _) = (response.status(), self.shared.settings.max_body);
        if response.body().size_hint().exact().is_none_or(|length| length > most as u64) {
            return (response, answer::not_kept(status));
        }
        let (head, body) = response.into_parts();
        let Some(Ok(body)) = catching(collect(body, most)).await else {
            return (Problem::NotKept(status).response(), answer::not_kept(status));
        };
        let answer = answer::of_response(status, &head.headers, &body);
        (Response::from_parts(head, body.into()), answer)
    }
}

/// `None` if it panics.
async fn catching<T>(future: impl Future<Output = T>) -> Option<T> {
    let mut future = pin!(future);
    poll_fn(|cx| match catch_unwind(AssertUnwindSafe(|| future.as_mut().poll(cx))) {
        Ok(polled) => polled.map(Some),
        Err(_) => Poll::Ready(None),
    })
    .await
}
