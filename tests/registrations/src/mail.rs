//! lettre.

use std::io;

use lettre::transport::smtp::authentication::Credentials;
use lettre::{
    AsyncSmtpTransport, AsyncTransport, Message, SmtpTransport, Tokio1Executor, Transport,
};
use resilience_core::test_util;

use crate::check::Expect::{self, *};
use crate::peer::{Line, Peer};
use crate::send_mail;

const GREETING: &str = "the greeting";
const END_OF_MAIL: &str = ".";

/// Speaks SMTP until its reply to `step` is due, and gives the line back then.
fn serve_until(step: &str, mut line: Line) -> io::Result<Line> {
    if step == GREETING {
        return Ok(line);
    }
    line.send("220 ready\r\n")?;
    loop {
        let mut command = line.read()?;
        if command == "DATA" {
            line.send("354 go on\r\n")?;
            while command != END_OF_MAIL {
                command = line.read()?;
            }
        }
        match command.split(' ').next() {
            Some(verb) if verb == step => return Ok(line),
            Some("EHLO") => line.send("250-hello\r\n250 AUTH PLAIN\r\n")?,
            Some("AUTH") => line.send("235 welcome\r\n")?,
            _ => line.send("250 ok\r\n")?,
        }
    }
}

fn replying(step: &'static str, reply: &'static str) -> Peer {
    Peer::new(move |line| serve_until(step, line)?.send(reply))
}

fn transport(peer: &Peer) -> AsyncSmtpTransport<Tokio1Executor> {
    AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(peer.address.ip().to_string())
        .port(peer.address.port())
        .credentials(Credentials::new("user".into(), "password".into()))
        .build()
}

fn mail() -> Message {
    let (from, to) = ("shop@example.com".parse().unwrap(), "ada@example.com".parse().unwrap());
    Message::builder().from(from).to(to).body("Thank you.".to_owned()).unwrap()
}

async fn check(peer: Peer, expect: Expect) {
    let smtp = transport(&peer);
    peer.assert_connections(expect.of(async || Ok(smtp.send(mail()).await.map(drop)?)).await);
}

cases! {
    refused: Peer::refusing(), NotTaken;
    busy: replying(GREETING, "421 too many connections\r\n"), NotTaken;
    greylisted: replying("RCPT", "450 try later\r\n"), NotTaken;
    not_queued: replying(END_OF_MAIL, "451 local error\r\n"), NotTaken;
    hung_up_after_the_mail: replying(END_OF_MAIL, ""), Lost;
    reply_cut_off: replying(END_OF_MAIL, "25"), Lost;
    reset_after_the_mail: Peer::new(|line| serve_until(END_OF_MAIL, line)?.reset()), Lost;
    no_such_user: replying("RCPT", "550 no such user\r\n"), Rejected;
    bad_credentials: replying("AUTH", "535 wrong password\r\n"), Rejected;
    not_smtp: replying(GREETING, "SSH-2.0\r\n"), Ignored;
}

#[test]
fn the_blocking_transport_times_out() {
    let peer = Peer::silent();
    let smtp = SmtpTransport::builder_dangerous(peer.address.ip().to_string())
        .port(peer.address.port())
        .timeout(Some(peer.patience))
        .build();
    Lost.of_blocking(|| Ok(smtp.send(&mail()).map(drop)?));
}

#[tokio::test]
async fn the_example_sends_again_only_what_was_turned_away() {
    let env = test_util::isolate();
    env.no_delays();
    let busy_once = Peer::new(|line| {
        let reply = if line.number == 0 { "451 try later\r\n" } else { "250 queued\r\n" };
        serve_until(END_OF_MAIL, line)?.send(reply)
    });
    send_mail(&transport(&busy_once), &mail()).await.unwrap();
    busy_once.assert_connections(2);

    let hanging_up = replying(END_OF_MAIL, "");
    send_mail(&transport(&hanging_up), &mail()).await.unwrap_err();
    hanging_up.assert_connections(1);
}
