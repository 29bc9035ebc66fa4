//! Each pair of features that can meet in one function.
//!
//! A pair goes through the scenario of each of its two features, and both must keep their promise
//! in both. No pair may repeat a write. `hedge_after` or `idle_timeout` with `blocking` is a compile
//! error. A fleet's pairs need Redis, and are among its own tests and in the soak.

mod features;
mod rig;

use std::sync::Arc;

use resilience_core::resilient;
use resilience_tests::Fault;

use crate::pairs::rig::{Order, Rig};

macro_rules! exercise {
    ($function:expr, $blocks:literal, [$($provoked:ident),+], $all:tt) => {
        $(exercise!(@one $function, $blocks, $provoked, $all);)+
        exercise!(@one $function, $blocks, write, $all);
    };
    (@one $function:expr, $blocks:literal, $provoked:ident, [$($feature:ident),+]) => {{
        let env = resilience_core::test_util::isolate();
        env.seed(1);
        let rig = Rig::new($function, $blocks, &[$(stringify!($feature)),+]);
        features::$provoked::provoke(&rig, &env).await;
        rig.assert_counters_agree();
        $(features::$feature::check(&rig, &env);)+
    }};
}

macro_rules! pair {
    // A compile error: `endpoints` keys the guards already.
    ($order:ident; endpoints $first:tt, per $second:tt) => {};
    // The second names the same guard, and an option cannot be given twice.
    ($order:ident; rate_limit [$($_:tt)+], cost $second:tt) => {
        pair!($order; rate_limit [], cost $second);
    };
    ($order:ident; max_latency [$($_:tt)+], per $second:tt) => {
        pair!($order; max_latency [], per $second);
    };
    ($order:ident; $a:ident [$($first:tt)*], $b:ident [$($second:tt)*]) => {
        #[tokio::test(start_paused = true)]
        async fn $b() {
            #[resilient($($first)* $($second)* name = "pair", retries = 3, timeout = "10s")]
            async fn function($order: &Order) -> Result<u32, Fault> {
                $order.serve().await
            }
            let call = |order: Arc<Order>| Box::pin(async move { function(&order).await }) as _;
            exercise!(call, false, [$a, $b], [$a, $b]);
        }
    };
}

macro_rules! pairs {
    ($order:ident; $last:ident $options:tt) => {};
    ($order:ident; $a:ident $first:tt $(, $b:ident $second:tt)+) => {
        mod $a {
            use super::*;
            $(pair!($order; $a $first, $b $second);)+
        }
        pairs!($order; $($b $second),+);
    };
}

macro_rules! features {
    ($order:ident; async only: $($only:ident $its:tt),+; $($name:ident [$($options:tt)*],)+) => {
        pairs!($order; $($only $its),+ $(, $name [$($options)*])+);

        /// On the real clock, so these check no upper limit on a time.
        mod blocking {
            use super::*;
            $(
                #[tokio::test]
                async fn $name() {
                    #[resilient($($options)* blocking, name = "pair", retries = 3)]
                    fn function($order: &Order) -> Result<u32, Fault> {
                        $order.serve_blocking()
                    }
                    let call = |order: Arc<Order>| Box::pin(async move { function(&order) }) as _;
                    exercise!(call, true, [$name], [$name]);
                }
            )+
        }
    };
}

features! {
    order;
    async only:
    hedge_after [hedge_after = "50ms", idempotent = true,],
    idle_timeout [idle_timeout = "5s",];
    adaptive [breaker = "pair",],
    endpoints [endpoints = ["a", "b"],],
    max_latency [bulkhead = "pair",],
    rate_limit [rate_limit = "pair",],
    stop_on [stop_on = order.rig.stop.cancelled(),],
    retry_for [retry_for = "20s",],
    delay [delay = |_| features::delay::WAIT,],
    annotate_err [annotate_err = |error, why| order.annotate(error, why),],
    idempotency_key [idempotency_key = order.rig.account,],
    carry [],
    priority [priority = "background",],
    cost [rate_limit = "pair", cost = rig::COST,],
    per [bulkhead = "pair", per = order.customer,],
    progress [],
    fallback_if [fallback = |_, _| Ok(rig::RESCUED), fallback_if = |error, why| order.wants_rescue(error, why),],
}
