//! tungstenite.

use std::io;
use std::net::TcpStream;
use std::time::Duration;

use anyhow::Result;
use resilience_core::Transient;
use socket2::SockRef;
use tungstenite::WebSocket;

use crate::check::Expect::{self, *};
use crate::peer::{Peer, response};

fn ask(peer: &Peer) -> Result<()> {
    let (mut socket, _) = tungstenite::connect(format!("ws://{}", peer.address))?;
    socket.send("order".into())?;
    while !socket.read()?.is_text() {}
    Ok(())
}

/// Takes one message, and then does this.
fn after_a_message(end: fn(&mut WebSocket<TcpStream>) -> tungstenite::Result<()>) -> Peer {
    Peer::new(move |line| {
        let mut socket = tungstenite::accept(line.stream.into_inner()).map_err(io::Error::other)?;
        socket.read().and_then(|_| end(&mut socket)).map_err(io::Error::other)
    })
}

fn reset(socket: &mut WebSocket<TcpStream>) -> tungstenite::Result<()> {
    Ok(SockRef::from(socket.get_ref()).set_linger(Some(Duration::ZERO))?)
}

fn close(socket: &mut WebSocket<TcpStream>) -> tungstenite::Result<()> {
    socket.close(None)?;
    socket.read().map(drop)
}

fn send_bad_frame(socket: &mut WebSocket<TcpStream>) -> tungstenite::Result<()> {
    Ok(io::Write::write_all(socket.get_mut(), &[0xf1, 0])?)
}

async fn check(peer: Peer, expect: Expect) {
    peer.assert_connections(expect.of_blocking(|| ask(&peer)));
}

cases! {
    refused: Peer::refusing(), NotTaken;
    hung_up_in_the_handshake: Peer::hanging_up(), NotTaken;
    unavailable: Peer::answering(503, ""), Lost;
    too_many_requests: Peer::answering(429, ""), Lost;
    hung_up_after_a_message: after_a_message(|_| Ok(())), Lost;
    reset_after_a_message: after_a_message(reset), Lost;
    closed_after_a_message: after_a_message(close), Lost;
    bad_credentials: Peer::answering(401, ""), Rejected;
    not_a_websocket: Peer::answering(200, ""), Ignored;
    bad_frame: after_a_message(send_bad_frame), Ignored;
}

#[test]
fn a_refused_handshake_keeps_its_hint() {
    let peer = Peer::sending(response(429, "retry-after: 7\r\n", ""));
    assert_eq!(ask(&peer).unwrap_err().retry_after(), Some(Duration::from_secs(7)));
}
