use std::fmt::Display;
use std::rc::Rc;

use resilience_core::{Event, Transient, attempt, resilient, test_util};
use resilience_tests::{Fault, Script};

use crate::attribute::assert_send;

#[tokio::test(start_paused = true)]
async fn early_exits_are_retried_and_closures_are_untouched() {
    #[resilient(retries = 3)]
    async fn call(script: &Script) -> Result<Option<u32>, Fault> {
        #![allow(clippy::redundant_closure_call)]
        script.call()?;
        if script.calls() == 2 {
            return Err(Fault::Down);
        }
        Ok((|| Some("x".parse::<u32>().ok()? + 1))())
    }
    let script = Script::failing(1);
    assert_eq!(call(&script).await, Ok(None));
    assert_eq!(script.calls(), 3);
}

#[tokio::test(start_paused = true)]
async fn return_types_infer_and_coerce_as_usual() {
    type Outcome<T> = Result<T, Fault>;

    #[resilient]
    async fn opaque(script: &Script) -> Result<impl Iterator<Item = u32>, Fault> {
        script.call()?;
        Ok((1..4).map(|number| number * 2))
    }
    #[resilient]
    async fn object(early: bool) -> Outcome<Box<dyn Display + Send>> {
        if early {
            return Ok(Box::new("early"));
        }
        Ok(Box::new(7))
    }
    assert_eq!(opaque(&Script::failing(1)).await.unwrap().sum::<u32>(), 12);
    assert_eq!(object(true).await.unwrap().to_string(), "early");
    assert_eq!(object(false).await.unwrap().to_string(), "7");
}

#[tokio::test(start_paused = true)]
async fn an_error_or_value_that_is_not_send_keeps_the_future_send() {
    #[derive(Debug, Transient)]
    #[transient]
    struct Local(Rc<u32>);

    #[resilient]
    async fn call() -> Result<Rc<u32>, Local> {
        Err(Local(Rc::new(attempt::number())))
    }
    assert_eq!(*assert_send(call()).await.unwrap_err().0, 3);
}

#[tokio::test(start_paused = true)]
async fn generated_names_do_not_collide_with_the_bodys() {
    #[resilient]
    async fn call(__call: u32, __error: String, call: u32) -> Result<String, Fault> {
        Ok(__error + &(__call + call).to_string())
    }
    assert_eq!(call(1, "sum ".to_owned(), 2).await.unwrap(), "sum 3");
}

#[tokio::test(start_paused = true)]
async fn a_macro_can_declare_the_function() {
    macro_rules! declare {
        ($name:ident($argument:ident: $type:ty) -> $output:ty, $retries:expr, $limit:literal, $body:block) => {
            #[resilient(retries = $retries, timeout = $limit)]
            async fn $name($argument: $type, hidden: String) -> $output {
                drop(hidden);
                $body
            }
        };
        ($name:ident($argument:ident: $type:ty) $body:block) => {
            #[resilient]
            async fn $name($argument: $type) -> Result<(), Fault> $body
        };
    }
    declare!(first(script: &Script) -> Result<(), Fault>, 4, "1s", { script.call()?; Ok(()) });
    declare!(second(seen: &mut u32) { *seen += 1; Err(Fault::Down) });

    assert_eq!(first(&Script::failing(4), String::new()).await, Ok(()));
    let mut seen = 0;
    second(&mut seen).await.unwrap_err();
    assert_eq!(seen, 3);
}

struct Store;

impl Store {
    #[resilient(retries = 0)]
    async fn get(&self) -> Result<(), Fault> {
        Err(Fault::Down)
    }
}

#[tokio::test(start_paused = true)]
async fn a_function_goes_by_its_path_or_its_name() {
    #[resilient(retries = 0, name = "lookup")]
    async fn named() -> Result<(), Fault> {
        Err(Fault::Down)
    }
    let env = test_util::isolate();
    Store.get().await.unwrap_err();
    named().await.unwrap_err();
    let name =
        |event| if let Event::GiveUp { function, .. } = event { Some(function) } else { None };
    let names: Vec<_> = env.events().into_iter().filter_map(name).collect();
    assert_eq!(names, ["glue::attribute::bodies::Store::get", "lookup"]);
}

#[tokio::test(start_paused = true)]
async fn a_function_that_cannot_fail_retries_on_its_value() {
    #[resilient(retries = 5, retry_ok_if = |number| *number < 4)]
    async fn poll() -> Result<u32, std::convert::Infallible> {
        Ok(attempt::number())
    }
    assert_eq!(poll().await, Ok(4));
}

#[tokio::test]
async fn a_body_on_one_line_keeps_its_braces() {
    #[rustfmt::skip]
    #[deny(unused_braces)]
    #[resilient]
    async fn short() -> Result<u8, Fault> { Ok(std::future::ready(1).await) }
    assert_eq!(short().await, Ok(1));
}
