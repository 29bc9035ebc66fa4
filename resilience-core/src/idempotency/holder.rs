//! The task that claims a key, runs the handler to its end, and records what happened.

use std::future::{Future, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio::time::{sleep, timeout};
use tower_service::Service;

use super::answer;
use super::body::{IdempotencyBody, Whole};
use super::layer::LayerState;
use super::problem::Problem;
use super::repeats::StoreTurn;
use super::request::Identity;
use super::store::{Claim, Found, Reply, StoreError};
use super::tenants::TenantPlace;
use crate::base::random;
use crate::base::time::{Nanos, Time};
use crate::classify::headers::callers_priority;
use crate::classify::headers::{OVERLOADED, REPLAYED};
use crate::context::Frame;
use crate::report::event::KeyOutcome;
use crate::server::conduct::{Conduct, Watch};
use crate::server::wire::{HeldSlots, NoEffect};

/// The limit on one operation of a store.
const STORE_TIMEOUT: Duration = Duration::from_secs(2);
/// The wait for a lane outlasts an operation that a silent connection has swallowed.
const LANE_TIMEOUT: Duration = Duration::from_secs(3);
/// The longest wait before an operation that failed is made again.
const LONGEST_PAUSE: Nanos = Nanos::from_millis(500);

/// How long a store that is down is asked to record an answer, or to free a key.
const LONGEST_SETTLING: Nanos = Nanos::from_millis(600_000);
/// However short the `ttl`, a handler must not outlast its own record.
const LEAST_KEEP: Duration = Duration::from_secs(24 * 3_600);

pub(super) type Answered<Out, E> = Result<Response<IdempotencyBody<Out>>, E>;

/// How a bid for a key ended.
pub(super) enum Bid<Job, Out, E> {
    Ran(Answered<Out, E>, Conduct),
    /// With what the store said, if it answered. The handler has not run.
    Lost(Option<Found>, Job, StoreTurn),
}

/// What becomes of the record.
#[derive(PartialEq)]
enum Settlement {
    Finish(Bytes),
    /// Any request may have the key.
    Free,
    /// Only the same request may.
    Reopen,
}

pub(super) struct Holder {
    shared: Arc<LayerState>,
    claim: Claim,
    route: String,
    place: TenantPlace,
}

impl Holder {
    /// `None` if the tenant has its share of the layer's places.
    pub(super) fn new(
        shared: &Arc<LayerState>,
        identity: &Identity,
        takes_over: bool,
    ) -> Option<Self> {
        let LayerState { settings, store, tenants, .. } = &**shared;
        let claim = Claim {
            id: identity.id,
            fingerprint: identity.fingerprint,
            route: identity.route.as_bytes().try_into().unwrap_or_default(),
            tenant: identity.tenant,
            owner: random::bytes(),
            lease: settings.lease,
            keep: settings.ttl.max(settings.max_age + settings.lease * 2).max(LEAST_KEEP),
            takes_over,
        };
        Some(Self {
            place: tenants.enter(identity.tenant, settings.max_concurrent, store.lanes())?,
            shared: Arc::clone(shared),
            route: identity.route.clone(),
            claim,
        })
    }

    #[allow(clippy::type_complexity)]
    pub(super) async fn bid<S, In, Out>(
        self,
        (inner, request): (S, Request<In>),
        (turn, slots, held): (StoreTurn, HeldSlots, impl Send),
        reply: oneshot::Sender<Bid<(S, Request<In>), Out, S::Error>>,
    ) where
        S: Service<Request<In>, Response = Response<Out>>,
        Out: Body,
    {
        let ((found, may_land), reruns) = (self.claim().await, self.shared.settings.safe_to_rerun);
        let Some(Found::Granted { was_known }) = found else {
            drop((held, reply.send(Bid::Lost(found, (inner, request), turn))));
            if may_land {
                // It may have replaced a record, whose request must stay known.
                self.withdraw(if reruns { &Settlement::Reopen } else { &Settlement::Free }).await;
            }
            return;
        };
        drop(turn);
        self.shared.reporter.note(KeyOutcome::New);
        let (result, conduct, settlement) = self.renewing(&slots, self.run(inner, request)).await;
        let settlement = if reruns && was_known && settlement == Settlement::Free {
            Settlement::Reopen
        } else {
            settlement
        };
        // First, so that a client that has its response finds it recorded.
        let is_settled = self.settle(&settlement).await;
        drop((held, reply.send(Bid::Ran(result, conduct))));
        if may_land && !matches!(settlement, Settlement::Finish(_)) {
            self.withdraw(&settlement).await;
        } else if !is_settled {
            self.keep_settling(&settlement).await;
        }
    }

    async fn enter<'a>(&self, lanes: &'a Semaphore) -> Result<SemaphorePermit<'a>, StoreError> {
        timeout(LANE_TIMEOUT, lanes.acquire()).await.ok().and_then(Result::ok).ok_or_else(|| {
            // The store may be well, and other tenants' leases renewed.
            let message = "one tenant's requests come faster than the store takes them";
            self.shared.reporter.store_error(message);
            StoreError { message: message.to_owned(), no_effect: true }
        })
    }

    async fn ask<'a, T>(&self, operation: impl FnOnce() -> Reply<'a, T>) -> Result<T, StoreError> {
        let _lane = self.enter(&self.place.lanes.all).await?;
        let result = timeout(STORE_TIMEOUT, operation()).await.unwrap_or_else(|_| {
            Err(StoreError { message: "the store gave no answer in 2s".into(), no_effect: false })
        });
        result.inspect_err(|error| self.shared.reporter.store_failed(&error.message))
    }

    /// What the store said. Also whether a claim went unanswered, and so may stand or land later.
    async fn claim(&self) -> (Option<Found>, bool) {
        let Ok(_lane) = self.enter(&self.place.lanes.claims).await else { return (None, false) };
        let claim = || self.ask(|| self.shared.store.claim(&self.claim));
        match claim().await {
            Ok(found) => (Some(found), false),
            Err(error) if error.no_effect => (None, false),
            // The reply was lost, as on a connection that had gone stale.
            Err(_) => (claim().await.ok(), true),
        }
    }

    /// Releases a claim that may stand, and again a little later: a store that was stalled may come
    /// to the claim only after the release.
    async fn withdraw(&self, settlement: &Settlement) {
        self.keep_settling(settlement).await;
        sleep(LONGEST_PAUSE.times(2).duration()).await;
        self.keep_settling(settlement).await;
    }

    /// Says whether the store heard.
    async fn settle(&self, settlement: &Settlement) -> bool {
        let LayerState { store, settings, .. } = &*self.shared;
        let operation = || match settlement {
            Settlement::Finish(answer) => store.complete(&self.claim, answer, settings.ttl),
            Settlement::Free => store.release(&self.claim),
            Settlement::Reopen => store.reopen(&self.claim, settings.ttl),
        };
        self.ask(operation).await.is_ok()
    }

    /// However many requests wait to be recorded, only a few at a time trouble the store.
    async fn keep_settling(&self, settlement: &Settlement) {
        let until_heard = async {
            loop {
                let _one_of_the_tenants = self.place.lanes.retries.acquire().await;
                let _one_of_few = self.shared.retries.acquire().await;
                if self.settle(settlement).await {
                    return;
                }
                sleep(
                    LONGEST_PAUSE.divided_by(2).towards(LONGEST_PAUSE, random::share()).duration(),
                )
                .await;
            }
        };
        let _ = timeout(LONGEST_SETTLING.duration(), until_heard).await;
    }

    async fn renewing<T>(&self, slots: &HeldSlots, work: impl Future<Output = T>) -> T {
        let mut renewals = pin!(async {
            let last = Time::now() + Nanos::of(self.shared.settings.max_age);
            let mut pause = self.claim.lease / 3;
            loop {
                sleep(pause).await;
                // Slots are not shared out among tenants, so one's hung handlers must not keep them.
                slots.give_back();
                if Time::now() >= last {
                    return std::future::pending::<()>().await;
                }
                pause = match self.ask(|| self.shared.store.renew(&self.claim)).await {
                    Ok(()) => self.claim.lease / 3,
                    Err(_) => (self.claim.lease / 6).min(LONGEST_PAUSE.duration()),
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

    async fn run<S, In, Out>(
        &self,
        mut inner: S,
        request: Request<In>,
    ) -> (Answered<Out, S::Error>, Conduct, Settlement)
    where
        S: Service<Request<In>, Response = Response<Out>>,
        Out: Body,
    {
        let frame =
            Frame { priority: callers_priority(request.headers()), ..Frame::request(Time::NEVER) };
        let (mut watch, mut was_called) = (Watch::new(frame), false);
        let ended = catching(async {
            poll_fn(|cx| inner.poll_ready(cx)).await?;
            was_called = true;
            let mut handler = pin!(watch.enter(|| inner.call(request)));
            poll_fn(|cx| watch.poll(|| handler.as_mut().poll(cx))).await
        })
        .await;
        let (mut conduct, reruns) = (watch.conduct(), self.shared.settings.safe_to_rerun);
        let unanswered =
            if reruns { Settlement::Reopen } else { Settlement::Finish(answer::UNKNOWN) };
        let mut response = match ended {
            Some(Ok(response)) => response,
            Some(Err(error)) if !was_called => return (Err(error), conduct, Settlement::Free),
            Some(Err(error)) => return (Err(error), conduct, unanswered),
            None if reruns => return (Ok(Problem::Interrupted.response()), conduct, unanswered),
            None => {
                self.shared.reporter.note(KeyOutcome::Unknown);
                return (Ok(Problem::Unknown.response()), conduct, unanswered);
            }
        };
        // The handler may have passed on another service's.
        response.headers_mut().remove(REPLAYED);
        conduct.correct(&mut response);
        let status = response.status();
        let was_turned_away = matches!(status.as_u16(), 307 | 308 | 401 | 405 | 425 | 429)
            || status.is_server_error() && response.headers().contains_key(OVERLOADED);
        let settlement = match response.extensions().get::<NoEffect>() {
            Some(NoEffect) => Settlement::Free,
            None if was_turned_away && !conduct.may_have_written => Settlement::Free,
            None if reruns
                && (status.is_server_error() || was_turned_away && !status.is_redirection()) =>
            {
                Settlement::Reopen
            }
            None => {
                let (response, answer) = self.keep(response).await;
                return (Ok(response), conduct, Settlement::Finish(answer));
            }
        };
        (Ok(response.map(IdempotencyBody::passing_on)), conduct, settlement)
    }

    async fn keep<Out: Body>(
        &self,
        response: Response<Out>,
    ) -> (Response<IdempotencyBody<Out>>, Bytes) {
        let (status, most) = (response.status(), self.shared.settings.max_body);
        if response.body().size_hint().exact().is_none_or(|length| length > most as u64) {
            return (response.map(IdempotencyBody::passing_on), answer::not_kept(status));
        }
        let (head, body) = response.into_parts();
        let Some(Ok(body)) = catching(Whole::read(body, most)).await else {
            return (Problem::NotKept(status).response(), answer::not_kept(status));
        };
        let answer = answer::of_response(status, &head.headers, &body, Some(&self.route));
        (Response::from_parts(head, IdempotencyBody::of(body)), answer)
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
