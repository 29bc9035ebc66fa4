//! A member as a process of its own: what it runs, and the test's handle on it.
//!
//! It reads orders on its input, and ends when that closes. Each line of its output is a word, the
//! time in Unix microseconds, and maybe more.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio, exit};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;
use std::{env, io, thread};

use resilience_core::{Event, subscribe};

use crate::*;

const URL: &str = "RESILIENCE_TEST_FLEET";
pub const RATE: u32 = 100;
pub const BURST: u32 = 5;
pub const PAUSE: Duration = secs(1);

pub fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap()
}

fn say(word: &str, more: impl std::fmt::Display) {
    println!("\n{word} {} {more}", now().as_micros());
}

#[resilient(rate_limit = "busy", retries = 0)]
async fn busy(refuse: &AtomicBool) -> Result<(), Quota> {
    say("sent", "");
    if refuse.swap(false, SeqCst) {
        say("429", "");
        return Err(crate::used_up(PAUSE));
    }
    Ok(())
}

/// It stays far below a process's share, so any wait is a wait for Redis.
#[resilient(rate_limit = "light", retries = 0)]
async fn light() -> Result<(), Fault> {
    Ok(())
}

#[resilient(breaker = "payments", retries = 0)]
async fn pay() -> Result<(), Fault> {
    Ok(())
}

async fn offer(per_second: u32) {
    static REFUSE: AtomicBool = AtomicBool::new(false);
    if per_second == 0 {
        return REFUSE.store(true, SeqCst);
    }
    tokio::spawn(async {
        loop {
            let began = Instant::now();
            let word = if light().await.is_ok() { "waited" } else { "failed" };
            say(word, began.elapsed().as_micros());
            sleep(ms(50)).await;
        }
    });
    let mut ticks = tokio::time::interval(secs(1) / per_second);
    loop {
        ticks.tick().await;
        tokio::spawn(busy(&REFUSE));
    }
}

#[tokio::test]
#[ignore = "the other tests run it"]
async fn serve() {
    let Ok(url) = env::var(URL) else { return };
    tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_ansi(false).init();
    subscribe(|event| match event {
        Event::BreakerTransition { to, .. } => say(&to.to_string(), ""),
        Event::FleetLink { connected, .. } => say(if *connected { "found" } else { "lost" }, ""),
        _ => {}
    });
    Fleet::join(&url, "shop").await.unwrap();
    let busy = shared(RATE, secs(1)).burst(BURST).max_wait(ms(500));
    let light = shared(2_000, secs(1)).max_wait(secs(1));
    Config::new().rate_limit("busy", busy).rate_limit("light", light).install().unwrap();
    say("ready", format!("{:?}", pay().await.map_err(|fault| fault.kind())));
    let runtime = tokio::runtime::Handle::current();
    thread::spawn(move || {
        for order in io::stdin().lines().map_while(Result::ok) {
            runtime.spawn(offer(order.parse().unwrap()));
        }
        exit(0);
    });
    let mut size = 0;
    loop {
        if std::mem::replace(&mut size, status().size) != size {
            say("size", size);
        }
        sleep(ms(50)).await;
    }
}

pub struct Worker {
    process: Child,
    lines: Arc<Mutex<Vec<String>>>,
}

impl Worker {
    /// It has joined, and made its first call.
    pub async fn start(url: &str) -> Self {
        let mut process = Command::new(env::current_exe().unwrap())
            .args(["--exact", "worker::serve", "--ignored", "--nocapture"])
            .env(URL, url)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (output, lines) = (process.stdout.take().unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let kept = Arc::clone(&lines);
        thread::spawn(move || {
            let lines = BufReader::new(output).lines().map_while(Result::ok);
            lines.filter(|line| !line.is_empty()).for_each(|line| kept.lock().unwrap().push(line));
        });
        let worker = Self { process, lines };
        worker.says("ready", Duration::ZERO).await;
        worker
    }

    /// They have all seen each other.
    pub async fn fleet(url: &str, size: usize) -> Vec<Self> {
        let all = futures::future::join_all((0..size).map(|_| Self::start(url))).await;
        until(|| all.iter().all(|one| one.size() == Some(size))).await;
        all
    }

    /// From now on, this many calls a second.
    pub fn offer(&self, per_second: u32) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{per_second}").unwrap();
    }

    pub fn refuse_the_next(&self) {
        self.offer(0);
    }

    pub fn said(&self, word: &str) -> Vec<(Duration, String)> {
        let read = |line: &String| {
            let (time, more) = line.strip_prefix(word)?.strip_prefix(' ')?.split_once(' ')?;
            Some((Duration::from_micros(time.parse().ok()?), more.to_owned()))
        };
        self.lines.lock().unwrap().iter().filter_map(read).collect()
    }

    /// Waits for the first time from `since` on that it says this.
    pub async fn says(&self, word: &str, since: Duration) -> Duration {
        let first =
            || self.said(word).into_iter().map(|(time, _)| time).find(|time| *time >= since);
        until(|| first().is_some()).await;
        first().unwrap()
    }

    pub fn size(&self) -> Option<usize> {
        self.said("size").pop()?.1.parse().ok()
    }

    pub fn warnings(&self) -> Vec<String> {
        self.lines.lock().unwrap().iter().filter(|line| line.contains(" WARN ")).cloned().collect()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// How long after `since` the last of them says this.
pub async fn all_say(workers: &[Worker], word: &str, since: Duration) -> Duration {
    let times = futures::future::join_all(workers.iter().map(|one| one.says(word, since))).await;
    times.into_iter().max().unwrap() - since
}

/// When their attempts started, in order.
pub fn sent(workers: &[Worker], during: std::ops::Range<Duration>) -> Vec<Duration> {
    let all = workers.iter().flat_map(|one| one.said("sent")).map(|(time, _)| time);
    let mut all: Vec<_> = all.filter(|time| during.contains(time)).collect();
    all.sort();
    all
}

/// As a share of the quota.
pub fn used(workers: &[Worker], during: std::ops::Range<Duration>) -> f64 {
    let quota = (during.end - during.start).as_secs_f64() * f64::from(RATE);
    sent(workers, during).len() as f64 / quota
}

/// Five members that are offered four times the quota, unevenly.
pub async fn busy_fleet(url: &str) -> Vec<Worker> {
    let workers = Worker::fleet(url, 5).await;
    workers.iter().zip([300, 60, 20, 10, 10]).for_each(|(one, load)| one.offer(load));
    sleep(secs(1)).await;
    workers
}
