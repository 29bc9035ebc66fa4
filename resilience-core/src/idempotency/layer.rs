//! The layer and its settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::request::Parts;
use tokio::sync::Semaphore;

use super::repeats::Repeats;
use super::report::Reporter;
use super::store::{Backend, Store};
use super::tenants::{RETRIES_AT_ONCE, Tenants};

/// No store's clock overflows within this, even three times over.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3_600);

/// Runs the handler of a POST, PATCH, PUT or DELETE at most once for each `Idempotency-Key`, and gives every
/// repeat the first answer. The [module](super) has an example.
///
/// Layers go, outermost first: `ShedLayer`, `ServerLayer`, authentication, this. Compression goes outside
/// too, since it turns every response into a stream, which is not kept.
///
/// Each operation of a store is given 2 seconds, and an unanswered claim is made twice, so a store that
/// hangs takes 4 seconds to give 503. A tenant has at most half of a PostgreSQL store's connections, or 32
/// commands at a time on Redis. Room in those two stores is not shared out among tenants.
#[derive(Clone)]
#[must_use]
pub struct IdempotencyLayer(pub(super) Arc<LayerState>);

#[derive(Clone)]
pub(super) struct LayerState {
    pub(super) store: Arc<dyn Backend>,
    #[allow(clippy::type_complexity)]
    pub(super) scope: Arc<dyn Fn(&Parts) -> Option<String> + Send + Sync>,
    pub(super) tenants: Arc<Tenants>,
    pub(super) repeats: Arc<Repeats>,
    /// Each operation that is made again after a failure takes one.
    pub(super) retries: Arc<Semaphore>,
    pub(super) reporter: Arc<Reporter>,
    pub(super) settings: LayerSettings,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct LayerSettings {
    pub(super) require_key: bool,
    pub(super) safe_to_rerun: bool,
    pub(super) ttl: Duration,
    pub(super) lease: Duration,
    pub(super) max_age: Duration,
    pub(super) max_wait: Duration,
    pub(super) max_body: usize,
    pub(super) max_concurrent: usize,
}

impl IdempotencyLayer {
    /// `scope` names the tenant that a request belongs to, such as its account, so that no caller
    /// can be given another's response. A request with a key and no scope gets 403.
    pub fn new(
        store: impl Store,
        scope: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        let store = store.backend().0;
        Self(Arc::new(LayerState {
            reporter: Arc::new(Reporter::new(store.service())),
            store,
            scope: Arc::new(scope),
            tenants: Arc::default(),
            repeats: Arc::default(),
            retries: Arc::new(Semaphore::new(RETRIES_AT_ONCE)),
            settings: LayerSettings {
                require_key: false,
                safe_to_rerun: false,
                ttl: Duration::from_secs(24 * 3_600),
                lease: Duration::from_secs(15),
                max_age: Duration::from_secs(600),
                max_wait: Duration::from_secs(5),
                max_body: 2 << 20,
                max_concurrent: 20_000,
            },
        }))
    }

    fn set(mut self, edit: impl FnOnce(&mut LayerSettings)) -> Self {
        edit(&mut Arc::make_mut(&mut self.0).settings);
        self
    }

    /// `true` answers a POST or PATCH that has no key with 400. By default it is passed through.
    pub fn require_key(self, required: bool) -> Self {
        self.set(|settings| settings.require_key = required)
    }

    /// `true` frees a key after any 5xx, a panic or a lost holder, so that a repeat runs the handler
    /// again, perhaps while the first still runs. Use it only if the handler itself prevents a second write.
    /// Another request under that key still gets 422.
    pub fn safe_to_rerun(self, safe: bool) -> Self {
        self.set(|settings| settings.safe_to_rerun = safe)
    }

    /// How long a response is kept. After that, its key is new again. The default is 24 hours, and
    /// it is held between 1ms and ten years.
    pub fn ttl(self, ttl: Duration) -> Self {
        self.set(|settings| settings.ttl = ttl.clamp(Duration::from_millis(1), LONGEST))
    }

    /// How long a running handler's process may be silent before it is taken for dead. It renews its
    /// claim three times in that time. The default is 15 seconds, and the least is 30ms.
    pub fn lease(self, lease: Duration) -> Self {
        self.set(|settings| settings.lease = lease.clamp(Duration::from_millis(30), LONGEST))
    }

    /// How long a claim is renewed, so that the key of a hung handler is not "still running" for ever.
    /// The handler itself goes on. The default is ten minutes.
    pub fn max_age(self, age: Duration) -> Self {
        self.set(|settings| settings.max_age = age.min(LONGEST))
    }

    /// How long a repeat waits for the first request to finish, before it gets 409. The default is
    /// 5 seconds. The caller's own deadline shortens it.
    pub fn max_wait(self, wait: Duration) -> Self {
        self.set(|settings| settings.max_wait = wait)
    }

    /// The largest body of a request with a key, and of a response that is kept. The default is 2 MiB, as axum's is.
    pub fn max_body(self, bytes: usize) -> Self {
        self.set(|settings| settings.max_body = bytes)
    }

    /// The most requests that this layer and its clones handle or record at once, of which one tenant
    /// gets at most half. Others get 503. The default is 20,000, and the least is 1.
    pub fn max_concurrent(self, requests: u32) -> Self {
        self.set(|settings| settings.max_concurrent = requests.max(1) as usize)
    }

    /// Waits until every handler that this layer or a clone started has ended, and is recorded.
    ///
    /// A handler outlives a client that leaves, so await this at shutdown, after the server has
    /// stopped. While the store is down it can take ten minutes.
    pub async fn drain(&self) {
        self.0.tenants.idle().await;
    }
}

impl fmt::Debug for IdempotencyLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LayerState { store, settings, .. } = &*self.0;
        f.debug_struct("IdempotencyLayer")
            .field("store", store)
            .field("settings", settings)
            .finish()
    }
}
