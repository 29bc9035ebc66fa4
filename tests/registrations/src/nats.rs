//! async-nats.

use std::io;

use async_nats::{Client, ConnectError, ConnectOptions, Request};

use crate::check::Expect::{self, *};
use crate::peer::{Line, Peer, SHORT};

const INFO: &str = "INFO {\"headers\":true,\"max_payload\":16,\"proto\":1}\r\n";

fn greet(line: &mut Line, verdict: &str) -> io::Result<()> {
    line.send(INFO)?;
    while line.read()? != "PING" {}
    line.send(verdict)
}

fn turning_away(verdict: &'static str) -> Peer {
    Peer::new(move |mut line| greet(&mut line, verdict))
}

/// Nobody listens on the subject `absent`, and nobody answers on any other.
fn server() -> Peer {
    Peer::new(|mut line| {
        greet(&mut line, "PONG\r\n")?;
        let mut subscription = String::new();
        loop {
            match line.read()?.split(' ').collect::<Vec<_>>()[..] {
                ["PING"] => line.send("PONG\r\n")?,
                ["SUB", _, id] => subscription = id.to_owned(),
                ["PUB", "absent", inbox, _] => line.send(&format!(
                    "HMSG {inbox} {subscription} 16 16\r\nNATS/1.0 503\r\n\r\n\r\n"
                ))?,
                _ => {}
            }
        }
    })
}

async fn connect(peer: &Peer) -> Result<Client, ConnectError> {
    ConnectOptions::new().connection_timeout(peer.patience).connect(peer.address.to_string()).await
}

async fn check(peer: Peer, expect: Expect) {
    peer.assert_connections(expect.of(async || Ok(connect(&peer).await.map(drop)?)).await);
}

cases! {
    refused: Peer::refusing(), NotTaken;
    timed_out: Peer::silent(), NotTaken;
    hung_up: Peer::new(|_| Ok(())), NotTaken;
    reset: Peer::new(Line::reset), NotTaken;
    full: turning_away("-ERR 'maximum connections exceeded'\r\n"), NotTaken;
    bad_credentials: turning_away("-ERR 'Authorization Violation'\r\n"), Rejected;
    not_nats: Peer::new(|mut line| line.send("220 mail\r\n")), Ignored;
}

mod request {
    use super::*;

    async fn check(subject: &'static str, request: fn() -> Request, expect: Expect) {
        let client = connect(&server()).await.unwrap();
        expect.of(async || Ok(client.send_request(subject, request()).await.map(drop)?)).await;
    }

    cases! {
        no_responders: "absent", || Request::new().timeout(None), NotTaken;
        timed_out: "slow", || Request::new().timeout(Some(SHORT)), Lost;
        too_large: "slow", || Request::new().payload(vec![0; 17].into()), Ignored;
        bad_subject: "two words", Request::new, Ignored;
    }
}
