//! The manual's graceful shutdown, in a process that gets a real SIGTERM.

mod recipe;

use std::process::Stdio;
use std::time::Instant;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::post;
use resilience_core::{Event, subscribe};
use resilience_tests::secs;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

const SERVER: &str = "RESILIENCE_TEST_SERVER";

#[test]
fn the_recipe_is_the_one_in_the_manual() {
    assert!(include_str!("../../../../docs/stopping.md").contains(include_str!("recipe.rs")));
}

async fn worker(server: &str) {
    subscribe(|event| match event {
        Event::Retry { wait, .. } if *wait >= secs(6) => println!("\nasleep"),
        Event::GiveUp { .. } => println!("\nstopped"),
        _ => {}
    });
    let urls = ["busy", "slow"].map(|path| format!("{server}/{path}"));
    println!("\nleft {:?}", recipe::deliver_all(urls.into()).await.unwrap());
}

#[tokio::test]
async fn sigterm_ends_a_long_wait_and_cuts_no_attempt_short() {
    // The test runs itself a second time, as the process to be stopped.
    if let Ok(server) = std::env::var(SERVER) {
        return worker(&server).await;
    }
    let ((arrived, mut has_arrived), finish) =
        (mpsc::unbounded_channel(), CancellationToken::new());
    let may_finish = finish.clone();
    let slow = move || {
        arrived.send(()).unwrap();
        may_finish.cancelled_owned()
    };
    let app = Router::new()
        .route("/busy", post(async || (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "6")])))
        .route("/slow", post(slow));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());

    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["sigterm_ends_a_long_wait", "--nocapture"])
        .env(SERVER, &server)
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut expect =
        async |line: &str| while lines.next_line().await.unwrap().expect(line) != line {};
    expect("asleep").await;
    has_arrived.recv().await;

    let (kill, signalled) = (format!("kill -TERM {}", child.id().unwrap()), Instant::now());
    assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    expect("stopped").await;
    finish.cancel();
    expect(&format!("left [\"{server}/busy\"]")).await;
    assert!(child.wait().await.unwrap().success());
    println!("exited {:?} after the signal", signalled.elapsed());
    // Well short of the hint, yet with room for a busy machine.
    assert!(signalled.elapsed() < secs(3));
}
