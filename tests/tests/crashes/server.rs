//! A server process: what it runs, and the test's handle on it.

use std::fs::File;
use std::io::{self, Read};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, exit};
use std::sync::Arc;
use std::{env, thread};

use axum::Router;
use axum::extract::State;
use axum::routing::{get, post};
use http::{HeaderMap, StatusCode};
use resilience_core::tower::{ServerLayer, ShedLayer};
use resilience_tests::signal::signal;
use resilience_tests::{ms, secs};
use tokio::time::sleep;

use crate::ledger::Ledger;
use crate::store;

const STORE: &str = "RESILIENCE_TEST_STORE";

pub struct Server {
    /// Kept open across restarts, so that no other program can take the port.
    listener: TcpListener,
    command: Command,
    process: Child,
    /// The process exits when this closes, so it ends even if the test is killed.
    _lifeline: UnixStream,
}

impl Server {
    pub fn start(store: &str, dir: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (_lifeline, theirs) = UnixStream::pair().unwrap();
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args(["--exact", "no_order_is_charged_twice_on_redis", "--ignored", "--nocapture"])
            .env(STORE, store)
            .current_dir(dir)
            .stdin(OwnedFd::from(listener.try_clone().unwrap()))
            .stdout(OwnedFd::from(theirs));
        Self { listener, process: command.spawn().unwrap(), command, _lifeline }
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.local_addr().unwrap()
    }

    pub fn assert_alive(&mut self) {
        assert_eq!(self.process.try_wait().unwrap(), None, "a server ended by itself");
    }

    pub fn signal(&mut self, name: &str) {
        self.assert_alive();
        assert!(signal(&self.process, name));
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        assert_eq!(self.process.wait().unwrap().signal(), Some(9), "a server ended by itself");
    }

    pub fn restart(&mut self) {
        self.process = self.command.spawn().unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// In a process that [`Server`] started, this never returns.
pub async fn serve_if_asked() {
    let Ok(url) = env::var(STORE) else { return };
    let mut lifeline = UnixStream::from(io::stdout().as_fd().try_clone_to_owned().unwrap());
    thread::spawn(move || {
        let _ = lifeline.read_to_end(&mut Vec::new());
        exit(1);
    });
    let once = loop {
        // The store may still be loading its data.
        if let Ok(layer) = store::layer(&url).await {
            break layer.require_key(true).lease(secs(1)).max_wait(ms(200));
        }
        sleep(ms(20)).await;
    };
    let app = Router::new()
        .route("/charges", post(charge))
        .layer(once)
        .layer(ServerLayer::new())
        .layer(ShedLayer::new("payments", ms(500)))
        .route("/health", get(async || ()))
        .with_state(Arc::new(Ledger::open(Path::new("."))));
    let listener = TcpListener::from(io::stdin().as_fd().try_clone_to_owned().unwrap());
    listener.set_nonblocking(true).unwrap();
    axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).await.unwrap();
    exit(1);
}

pub fn is_declined(order: usize) -> bool {
    order % 25 == 24
}

/// Its receipt is the number of the request that ran it, so no two runs answer alike.
async fn charge(
    State(ledger): State<Arc<Ledger>>,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, String) {
    let order = body.parse().unwrap();
    let request = headers["request"].to_str().unwrap().parse().unwrap();
    let gateway = async |point: &str| {
        if headers.get("hold").is_some_and(|hold| hold == point) {
            File::create(ledger.hold(order)).unwrap();
            while ledger.hold(order).exists() {
                sleep(ms(5)).await;
            }
        }
        // Some outlast a renewal of their lease.
        sleep(ms(if order % 200 == 107 { 250 } else { order as u64 % 7 })).await;
    };
    gateway("before").await;
    if is_declined(order) {
        return (StatusCode::PAYMENT_REQUIRED, String::new());
    }
    ledger.charge(order, request);
    gateway("after").await;
    (StatusCode::CREATED, request.to_string())
}
