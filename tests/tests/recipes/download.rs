//! The download that resumes, against a server that follows a script.

use std::sync::{Arc, Mutex};

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use resilience_core::test_util::isolate;
use resilience_tests::{ms, secs};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, sleep, timeout};

use crate::code::download::Download;

const SIZE: usize = 100_000;

/// Each version has its own bytes and its own length.
fn file(version: usize) -> Vec<u8> {
    let mut rng = SmallRng::seed_from_u64(version as u64);
    (0..SIZE - version).map(|_| rng.random()).collect()
}

/// What becomes of one connection's body.
#[derive(Clone, Copy)]
enum Fate {
    Whole,
    CutAfter(usize),
    StallAfter(usize),
    /// Whole, in ten parts over three seconds.
    Trickle,
}
use Fate::*;

/// What the server makes of `Range` and `If-Range`.
#[derive(Clone, Copy, PartialEq)]
enum Ranges {
    Heeded,
    Ignored,
    /// It sends at most 20,000 bytes of a range.
    Capped,
    /// It starts a range at a multiple of 4,096.
    Aligned,
    /// It sends a range of whatever version it has.
    Unconditional,
}
use Ranges::*;

/// One connection, as the server saw it.
#[derive(Clone, Copy, Debug)]
struct Entry {
    asked_from: Option<usize>,
    status: u16,
    sent: usize,
}

struct Server {
    url: String,
    ledger: Arc<Mutex<Vec<Entry>>>,
}

impl Server {
    /// `script` gives the file's version and the body's fate for each connection, from 0.
    async fn start(
        ranges: Ranges,
        mut script: impl FnMut(usize) -> (usize, Fate) + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/file", listener.local_addr().unwrap());
        let ledger = Arc::default();
        let kept = Arc::clone(&ledger);
        tokio::spawn(async move {
            for number in 0.. {
                let (socket, _) = listener.accept().await.unwrap();
                tokio::spawn(answer(socket, ranges, script(number), Arc::clone(&kept)));
            }
        });
        Self { url, ledger }
    }

    async fn fetch(&self, download: &mut Download) -> anyhow::Result<()> {
        let _env = isolate();
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        timeout(secs(20), download.fetch(&client, &self.url)).await.expect("it never ended")
    }

    async fn assert_gives(&self, version: usize) {
        let mut download = Download::default();
        self.fetch(&mut download).await.unwrap();
        assert!(download.bytes == file(version), "wrong bytes after {:?}", self.ledger);
    }

    fn each<T>(&self, field: impl Fn(&Entry) -> T) -> Vec<T> {
        self.ledger.lock().unwrap().iter().map(field).collect()
    }
}

async fn answer(
    mut socket: TcpStream,
    ranges: Ranges,
    (version, fate): (usize, Fate),
    ledger: Arc<Mutex<Vec<Entry>>>,
) -> std::io::Result<()> {
    let (file, etag) = (file(version), format!("\"v{version}\""));
    let (mut asked_from, mut is_current) = (None, true);
    let mut lines = BufReader::new(&mut socket).lines();
    while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
        if let Some(range) = line.strip_prefix("range: bytes=") {
            asked_from = Some(range.trim_end_matches('-').parse::<usize>().unwrap());
        } else if let Some(condition) = line.strip_prefix("if-range: ") {
            is_current = condition == etag;
        }
    }
    let size = file.len();
    let (status, range, body) = match asked_from
        .filter(|_| ranges != Ignored && (is_current || ranges == Unconditional))
    {
        None => (200, String::new(), &file[..]),
        Some(from) if from >= size => (416, format!("content-range: bytes */{size}\r\n"), &[][..]),
        Some(from) => {
            let from = if ranges == Aligned { from / 4_096 * 4_096 } else { from };
            let end = if ranges == Capped { size.min(from + 20_000) } else { size };
            (206, format!("content-range: bytes {from}-{}/{size}\r\n", end - 1), &file[from..end])
        }
    };
    let (body, ends) = match fate {
        CutAfter(most) | StallAfter(most) if most <= body.len() => (&body[..most], false),
        _ => (body, true),
    };
    ledger.lock().unwrap().push(Entry { asked_from, status, sent: body.len() });
    let framing = "transfer-encoding: chunked\r\nconnection: close";
    let head = format!("HTTP/1.1 {status} \r\netag: {etag}\r\n{range}{framing}\r\n\r\n");
    socket.write_all(head.as_bytes()).await?;
    for part in body.chunks(SIZE / 10) {
        if let Trickle = fate {
            sleep(ms(300)).await;
        }
        let length = format!("{:x}\r\n", part.len());
        socket.write_all(&[length.as_bytes(), part, b"\r\n"].concat()).await?;
    }
    if ends {
        socket.write_all(b"0\r\n\r\n").await?;
    } else if let StallAfter(_) = fate {
        std::future::pending::<()>().await;
    }
    Ok(())
}

#[tokio::test]
async fn it_resumes_after_many_more_cuts_than_it_has_retries() {
    let mut rng = SmallRng::seed_from_u64(1);
    let server = Server::start(Heeded, move |_| (0, CutAfter(rng.random_range(2..10_000)))).await;
    server.assert_gives(0).await;
    let sent = server.each(|entry| entry.sent);
    let (cuts, twice) = (sent.len() - 1, sent.iter().sum::<usize>() - SIZE);
    println!("{cuts} cuts, {twice} bytes sent twice");
    assert!(cuts >= 10);
    assert_eq!(twice, cuts, "one byte of overlap for each");
}

#[tokio::test]
async fn it_resumes_after_a_cut_that_follows_the_last_byte() {
    let server = Server::start(Heeded, |number| (0, [CutAfter(SIZE), Whole][number])).await;
    server.assert_gives(0).await;
    assert_eq!(server.each(|entry| (entry.status, entry.sent)), [(200, SIZE), (206, 1)]);
}

#[tokio::test]
async fn it_leaves_a_stalled_connection_and_resumes() {
    let server = Server::start(Heeded, |number| (0, [StallAfter(40_000), Whole][number])).await;
    let start = Instant::now();
    server.assert_gives(0).await;
    println!("done in {:?}, with a stall", start.elapsed());
    assert!((secs(2)..secs(6)).contains(&start.elapsed()));
    assert_eq!(server.each(|entry| entry.asked_from), [None, Some(39_999)]);
}

#[tokio::test]
async fn it_keeps_a_slow_connection_for_longer_than_the_idle_timeout() {
    let server = Server::start(Heeded, |_| (0, Trickle)).await;
    server.assert_gives(0).await;
    assert_eq!(server.each(|entry| entry.status), [200]);
}

#[tokio::test]
async fn it_starts_again_when_the_file_changes_and_then_resumes_the_new_one() {
    let script = [(0, CutAfter(30_000)), (0, CutAfter(30_000)), (1, CutAfter(20_000)), (1, Whole)];
    let server = Server::start(Heeded, move |number| script[number]).await;
    server.assert_gives(1).await;
    assert_eq!(server.each(|entry| entry.status), [200, 206, 200, 206]);
}

/// A limit of the recipe: `progress` renews no retry until the new file passes the old one's length.
#[tokio::test]
async fn a_late_change_and_many_cuts_take_a_second_call() {
    let script = |number| if number == 0 { (0, CutAfter(90_000)) } else { (1, CutAfter(10_000)) };
    let (server, mut download) = (Server::start(Heeded, script).await, Download::default());
    server.fetch(&mut download).await.unwrap_err();
    assert_eq!(server.each(|entry| entry.status), [200, 200, 206, 206]);
    server.fetch(&mut download).await.unwrap();
    assert!(download.bytes == file(1));
}

#[tokio::test]
async fn it_gets_the_file_from_a_server_that_ignores_range() {
    let server = Server::start(Ignored, |number| (0, [CutAfter(30_000), Whole][number])).await;
    server.assert_gives(0).await;
    assert_eq!(server.each(|entry| entry.status), [200, 200]);
}

#[tokio::test]
async fn it_ends_if_the_server_ignores_range_and_keeps_cutting() {
    let server = Server::start(Ignored, |_| (0, CutAfter(30_000))).await;
    server.fetch(&mut Download::default()).await.unwrap_err();
    assert_eq!(server.each(|entry| entry.sent), [30_000; 4]);
}

#[tokio::test]
async fn it_ends_if_those_cuts_come_at_random_places() {
    let mut counts = Vec::new();
    for seed in 0..10 {
        let mut rng = SmallRng::seed_from_u64(seed);
        let script = move |_| (0, CutAfter(rng.random_range(1..SIZE)));
        let server = Server::start(Ignored, script).await;
        server.fetch(&mut Download::default()).await.unwrap_err();
        counts.push(server.each(|entry| entry.status).len());
    }
    println!("connections before it ended: {counts:?}");
    assert!(counts.iter().all(|count| *count <= 16));
}

#[tokio::test]
async fn the_bytes_are_right_where_a_server_sends_another_part_than_was_asked_for() {
    for (ranges, version) in [(Capped, 0), (Aligned, 0), (Unconditional, 1)] {
        let script =
            move |number| if number == 0 { (0, CutAfter(30_000)) } else { (version, Whole) };
        Server::start(ranges, script).await.assert_gives(version).await;
    }
}
