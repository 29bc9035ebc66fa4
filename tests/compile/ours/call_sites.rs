use resilience_core::resilient;

macro_rules! misuses {
    ($(($($options:tt)*) $($kind:ident)+;)+) => {$(
        const _: () = {
            #[resilient($($options)*)]
            #[allow(dead_code)]
            $($kind)+() -> std::io::Result<()> {
                Ok(())
            }
        };
    )+};
}

misuses! {
    (blocking) async fn is_async;
    (blocking) const fn is_const;
    (blocking = true) fn with_value;
    (blocking, timeout = "1s") fn interrupts;
    (blocking, total_timeout = "1s") fn interrupts_all;
    (blocking, fallback = async |error, _| Err(error)) fn async_fallback;
    (blocking, on_retry = async |_, _| ()) fn async_hook;
    (retry_ok_if = |_| true, delay = |_, _| todo!()) async fn no_error_to_give;
    (stop_on = "5s") async fn stop_after;
    (stop_on = std::future::ready(()).await) async fn awaited;
    (stop_on = || true) async fn predicate;
    (stop_on = std::future::ready(()), retries = 0) async fn nothing_to_stop;
    (retry_for = "1s", retries = 0) async fn nothing_to_limit;
    (retry_for = "0s") async fn no_time;
    (retry_for = 180) async fn no_unit;
    (delay = "1s") async fn fixed;
    (delay = async |_| todo!()) async fn sleeps;
    (delay = |_| todo!(), backoff = "none", max_delay = "1ms") async fn both;
    (delay = |_| todo!(), retries = 0) async fn never_waits;
    (annotate_err = "failed") async fn text;
    (idempotency_key = "charge") async fn constant;
}

fn main() {}
