//! Failures below HTTP and gRPC, which both run on hyper.

use std::io;

use super::chain::{ErrorLink, links, of_io};
use super::transient::{Class, Outcome, Verdict};

/// How hyper-util words a proxy's failures, whose types it keeps private. It does not say which
/// status a proxy answered CONNECT with, unless that is 407.
const PROXY_FAILED: [&str; 3] = ["tunnel error: ", "SOCKS error: ", "error resolving for socks"];
/// The endings of those that a retry cannot help.
const PROXY_REFUSED: [&str; 15] = [
    "proxy authorization required",
    "proxy response headers too long",
    "missing destination host",
    "missing destination port",
    // SOCKS 5
    "credentials not accepted",
    "server does not support user/pass authentication",
    "server implements authentication incorrectly",
    "connection not allowed",
    "command not supported",
    "address type not supported",
    "host address is more than 255 characters",
    // SOCKS 4
    "IPV6 is not supported",
    "server ident service failed",
    "server ident service did not recognise client identifier",
    // Not a SOCKS server at all.
    "failed parsing server response",
];

/// The request was at fault, or our own side was: nothing is learnt about the server.
pub(super) const fn local(label: &'static str) -> Verdict {
    Verdict::permanent(label).counting_as(Outcome::Ignore)
}

fn io_errors(error: ErrorLink<'_>) -> impl Iterator<Item = &io::Error> {
    links(error).filter_map(|link| link.downcast_ref())
}

fn io_kinds(error: ErrorLink<'_>) -> impl Iterator<Item = io::ErrorKind> {
    io_errors(error).map(io::Error::kind)
}

/// A failure to connect, where a TLS failure looks like any other at first.
///
/// rustls reports one as `InvalidData`. native-tls, like a scheme that the client cannot
/// speak, involves no `io::Error` at all.
pub(super) fn of_connect(error: ErrorLink<'_>) -> Verdict {
    if io_kinds(error).any(|kind| kind == io::ErrorKind::InvalidData) {
        local("tls")
    } else if let Some(verdict) = of_proxy(error) {
        verdict
    } else if io_kinds(error).next().is_none() {
        local("connect_setup")
    } else {
        Verdict::transient("connect").without_effect()
    }
}

fn of_proxy(error: ErrorLink<'_>) -> Option<Verdict> {
    let mut texts = links(error).map(ToString::to_string);
    let text = texts.find(|text| PROXY_FAILED.iter().any(|start| text.starts_with(start)))?;
    Some(if PROXY_REFUSED.iter().any(|end| text.ends_with(end)) {
        local("proxy_refused")
    } else {
        Verdict::transient("proxy").without_effect()
    })
}

pub(super) const REFUSED_STREAM: Verdict =
    Verdict::transient("refused_stream").without_effect().of_class(Class::RefusedStream);

/// Whether this is hyper's report that an HTTP/2 server did not process a request (RFC 9113,
/// section 8.7). h2 gives a server's GOAWAY only to the streams past the last that it took.
///
/// A refusal that follows a response's head proves nothing. hyper words that one differently.
pub(super) fn is_unprocessed(link: ErrorLink<'_>) -> bool {
    let stream = link.source().and_then(|cause| cause.downcast_ref::<h2::Error>());
    let refused = stream.is_some_and(|stream| {
        stream.is_remote()
            && (stream.is_go_away() || stream.reason() == Some(h2::Reason::REFUSED_STREAM))
    });
    refused && link.is::<hyper::Error>() && link.to_string().starts_with("http2 error")
}

/// A failure on a connection that had been made, or `None` if the chain shows none.
pub(super) fn of_connection(error: ErrorLink<'_>) -> Option<Verdict> {
    let lost = Verdict::transient("connection_lost");
    let Some(hyper) = links(error).find_map(|link| link.downcast_ref::<hyper::Error>()) else {
        return io_errors(error).any(|io| of_io(io).transient).then_some(lost);
    };
    Some(if hyper.is_user() && !hyper.is_body_write_aborted() {
        local("request_body")
    } else if hyper.is_parse() || io_kinds(error).any(|kind| kind == io::ErrorKind::InvalidData) {
        // A TLS alert can also arrive after the handshake, for a client certificate.
        local("protocol")
    } else {
        lost
    })
}
