//! `subscribe`, and listeners that call back into the library.

use std::sync::{Arc, Mutex};

use resilience_core::BreakerState::{Closed, HalfOpen, Open};
use resilience_core::test_util::isolate;
use resilience_core::{Breaker, Event, Subscription, subscribe};
use resilience_tests::{secs, transitions};
use tokio::time::advance;

use crate::shared_state::payments::*;

fn record() -> (Subscription, impl Fn() -> Vec<Event>) {
    let events = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&events);
    let subscription = subscribe(move |event| sink.lock().unwrap().push(event.clone()));
    (subscription, move || events.lock().unwrap().clone())
}

fn on_transition(listener: impl Fn() + Send + Sync + 'static) {
    subscribe(move |event| {
        if matches!(event, Event::BreakerTransition { .. }) {
            listener();
        }
    });
}

async fn trip_and_recover() {
    fail(1).await;
    assert_refused().await;
    advance(secs(5)).await;
    succeed(3).await;
}

#[tokio::test(start_paused = true)]
async fn listener_hears_events_until_it_unsubscribes() {
    let env = isolate();
    fail(1).await;
    let ((leaving, heard_leaving), (staying, heard_staying)) = (record(), record());
    drop(staying);
    fail(2).await;
    leaving.unsubscribe();
    fail(1).await;
    assert_eq!(env.events().len(), 4);
    assert_eq!(heard_leaving(), env.events()[1..3]);
    assert_eq!(heard_staying(), env.events()[1..]);
}

#[tokio::test(start_paused = true)]
async fn listener_can_read_the_breaker() {
    let _env = isolate_with(touchy());
    let (sender, seen) = std::sync::mpsc::channel();
    on_transition(move || sender.send(state()).unwrap());
    trip_and_recover().await;
    assert_eq!(seen.try_iter().collect::<Vec<_>>(), [Open, HalfOpen, Closed]);
}

#[tokio::test(start_paused = true)]
async fn listener_can_install_a_config() {
    let env = isolate_with(touchy());
    on_transition(|| configure(touchy().consecutive_failures(2)));
    trip_and_recover().await;
    assert_eq!(transitions(&env), [Open, HalfOpen, Closed]);
    assert_opens_after(2).await;
}

#[tokio::test(start_paused = true)]
async fn listener_can_reset_the_breaker() {
    let env = isolate_with(touchy());
    on_transition(|| Breaker::named("payments").reset());
    fail(2).await;
    assert_eq!(transitions(&env), [Open, Closed, Open, Closed]);
}

#[tokio::test(start_paused = true)]
async fn panicking_listener_harms_neither_the_breaker_nor_other_listeners() {
    let env = isolate_with(touchy());
    subscribe(|_| panic!("a bug in a listener"));
    let (_subscription, heard) = record();
    trip_and_recover().await;
    assert_eq!(transitions(&env), [Open, HalfOpen, Closed]);
    assert_eq!(heard(), env.events());
}

#[tokio::test(start_paused = true)]
async fn listener_can_unsubscribe_another() {
    let _env = isolate();
    let (subscription, heard) = record();
    let subscription = Mutex::new(Some(subscription));
    subscribe(move |_| {
        if let Some(subscription) = subscription.lock().unwrap().take() {
            subscription.unsubscribe();
        }
    });
    fail(3).await;
    assert_eq!(heard().len(), 1);
}
