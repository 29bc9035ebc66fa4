//! Libraries that have the whole stack, each built once and with its telemetry off.

use resilience_benches::Work;

use crate::harness::Contender;

pub fn full(work: Work) -> Vec<Contender> {
    vec![belt::full(work), layers::full(work), policy::full(work)]
}

pub fn retry_only() -> Vec<Contender> {
    vec![belt::retry_only(), layers::retry_only(), policy::retry_only()]
}

pub fn refusal() -> Vec<Contender> {
    vec![belt::refusal(), layers::refusal(), policy::refusal()]
}

/// seatbelt has no retry budget, so its full stack does less than the others.
mod belt {
    use layered::{Execute, Service, Stack};
    use resilience_benches::{Fault, Work, body};
    use seatbelt::breaker::{Breaker, BreakerLayer};
    use seatbelt::retry::{Retry, RetryLayer};
    use seatbelt::timeout::Timeout;
    use seatbelt::{RecoveryInfo, ResilienceContext};

    use crate::harness::{Contender, OPEN_FOR, RETRIES, Role, TIMEOUT, contender, leak, refuser};

    /// `Err(None)` is a refusal.
    type Out = Result<u64, Option<Fault>>;
    type Context = ResilienceContext<Work, Out>;

    fn context() -> Context {
        ResilienceContext::new(tick::Clock::new_tokio())
    }

    fn recovery(out: &Out) -> RecoveryInfo {
        if out.is_ok() { RecoveryInfo::never() } else { RecoveryInfo::retry() }
    }

    fn retry(context: &Context) -> RetryLayer<Work, Out> {
        Retry::layer("retry", context)
            .clone_input()
            .recovery_with(|out, _| recovery(out))
            .max_retry_attempts(RETRIES)
    }

    fn breaker(context: &Context) -> BreakerLayer<Work, Out> {
        let layer = Breaker::layer("breaker", context).recovery_with(|out, _| recovery(out));
        layer.rejected_input(|_, _| Err(None)).break_duration(OPEN_FOR)
    }

    async fn run(work: Work) -> Out {
        Ok(body(&work).await?)
    }

    pub fn full(work: Work) -> Contender {
        let context = context();
        let timeout = Timeout::layer("timeout", &context)
            .timeout(TIMEOUT)
            .timeout_error(|_| Some(Fault::Down));
        let service =
            leak((retry(&context), breaker(&context), timeout, Execute::new(run)).into_service());
        contender!("seatbelt", Role::Peer, {}, service.execute(work).await.ok())
    }

    pub fn retry_only() -> Contender {
        let service = leak((retry(&context()), Execute::new(run)).into_service());
        contender!("seatbelt", Role::Peer, {}, service.execute(Work::Ready).await.ok())
    }

    pub fn refusal() -> Contender {
        let service = leak((breaker(&context()), Execute::new(run)).into_service());
        refuser!("seatbelt", Role::Peer, {}, |work| service.execute(work).await, Err(None))
    }
}

mod layers {
    use resilience_benches::{Fault, Work, body};
    use tower::{Layer, Service, ServiceExt, service_fn};
    use tower_resilience::circuitbreaker::{CircuitBreakerError, CircuitBreakerLayer};
    use tower_resilience::retry::{RetryBudgetBuilder, RetryConfigBuilder, RetryLayer};
    use tower_resilience::timelimiter::TimeLimiterLayer;

    use crate::harness::{Contender, OPEN_FOR, RETRIES, Role, TIMEOUT, contender, refuser};

    const NAME: &str = "tower-resilience";

    async fn run(work: Work) -> Result<u64, Fault> {
        body(&work).await
    }

    async fn call<S: Service<Work>>(service: &mut S, work: Work) -> Result<S::Response, S::Error> {
        service.ready().await?;
        service.call(work).await
    }

    fn retry<E>() -> RetryConfigBuilder<Work, u64, E> {
        RetryLayer::builder().max_attempts(RETRIES as usize + 1)
    }

    /// Counting failures in a row spares it a window.
    fn breaker() -> CircuitBreakerLayer {
        CircuitBreakerLayer::builder()
            .consecutive_failures(5)
            .wait_duration_in_open(OPEN_FOR)
            .build()
            .unwrap()
    }

    pub fn full(work: Work) -> Contender {
        let budget = RetryBudgetBuilder::new().aimd().build().unwrap();
        let limited =
            TimeLimiterLayer::builder().timeout_duration(TIMEOUT).build().layer(service_fn(run));
        let service = retry().budget(budget).build().layer(breaker().layer(limited));
        contender!(
            NAME,
            Role::Peer,
            {
                let mut service = service.clone();
            },
            call(&mut service, work).await.ok()
        )
    }

    pub fn retry_only() -> Contender {
        let service = retry().build().layer(service_fn(run));
        contender!(
            NAME,
            Role::Peer,
            {
                let mut service = service.clone();
            },
            call(&mut service, Work::Ready).await.ok()
        )
    }

    pub fn refusal() -> Contender {
        let service = breaker().layer(service_fn(run));
        refuser!(
            NAME,
            Role::Peer,
            {
                let mut service = service.clone();
            },
            |work| call(&mut service, work).await,
            Err(CircuitBreakerError::OpenCircuit)
        )
    }
}

mod policy {
    use execution_policy::{
        CircuitBreaker, ExecutionError, ExecutionPolicyBuilder, Retry, RetryBudget,
    };
    use resilience_benches::{Fault, Work, body};

    use crate::harness::{Contender, OPEN_FOR, RETRIES, Role, TIMEOUT, contender, leak, refuser};

    const NAME: &str = "execution-policy";

    fn retry() -> Retry<u64, Fault> {
        Retry::exponential().max_attempts(RETRIES + 1)
    }

    fn breaker() -> CircuitBreaker<Fault> {
        CircuitBreaker::consecutive_failures(5).open_for(OPEN_FOR)
    }

    pub fn full(work: Work) -> Contender {
        let builder = ExecutionPolicyBuilder::new().retry(retry().budget(RetryBudget::standard()));
        let policy = leak(builder.circuit_breaker(breaker()).attempt_timeout(TIMEOUT).build());
        contender!(NAME, Role::Peer, {}, policy.run(async move || body(&work).await).await.ok())
    }

    pub fn retry_only() -> Contender {
        let policy = leak(ExecutionPolicyBuilder::new().retry(retry()).build());
        contender!(NAME, Role::Peer, {}, policy.run(async || body(&Work::Ready).await).await.ok())
    }

    pub fn refusal() -> Contender {
        let policy =
            leak(ExecutionPolicyBuilder::<u64, _>::new().circuit_breaker(breaker()).build());
        refuser!(
            NAME,
            Role::Peer,
            {},
            |work| policy.run(async move || body(&work).await).await,
            Err(ExecutionError::CircuitOpen { .. })
        )
    }
}
