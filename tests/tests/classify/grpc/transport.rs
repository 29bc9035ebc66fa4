//! Failures below gRPC, which tonic reports under whichever code it sees fit.

use std::error::Error;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use h2::Reason;
use h2::server::SendResponse;
use resilience_core::{Outcome, Transient, test_util};
use resilience_tests::{frames, ms, waits};
use tokio::net::TcpSocket;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity, Server, ServerTlsConfig};
use tonic::{Code, ConnectError, Status};

use crate::grpc::{Echo, Peer, once, retried, unrepeatable};

/// The start of a message that promises six bytes.
const HALF_A_MESSAGE: &[u8] = b"\0\0\0\0\x06\n\x04p";

#[derive(Clone, Copy, Debug)]
enum Fault {
    Reset(Reason),
    ResetAfterHead(Reason),
    CutBeforeHead,
    CutAfterHead,
    /// A clean end of the stream after these bytes, with or without `grpc-status: 0`.
    End(&'static [u8], bool),
    Http(u16),
}

fn head(respond: &mut SendResponse<Bytes>, status: u16) -> h2::SendStream<Bytes> {
    let head = http::Response::builder().status(status).header("content-type", "application/grpc");
    respond.send_response(head.body(()).unwrap(), false).unwrap()
}

/// An HTTP/2 server that does this to every request.
async fn raw(fault: Fault) -> Peer {
    let (peer, listener) = Peer::listen().await;
    let calls = peer.calls.clone();
    let serve = async move |socket| {
        let mut connection = h2::server::handshake::<_>(socket).await.unwrap();
        // Dropping a request that is still being sent would reset its stream.
        let mut requests = Vec::new();
        while let Some(Ok((request, mut respond))) = connection.accept().await {
            calls.add();
            requests.push(request);
            let mut flush = async || tokio::time::timeout(ms(50), connection.accept()).await.ok();
            match fault {
                Fault::Reset(reason) => respond.send_reset(reason),
                Fault::ResetAfterHead(reason) => {
                    let mut body = head(&mut respond, 200);
                    flush().await;
                    body.send_reset(reason);
                }
                Fault::CutBeforeHead => {
                    flush().await;
                    return;
                }
                Fault::CutAfterHead => {
                    let mut body = head(&mut respond, 200);
                    body.send_data(HALF_A_MESSAGE.into(), false).unwrap();
                    flush().await;
                    return;
                }
                Fault::End(bytes, trailers) => {
                    let mut body = head(&mut respond, 200);
                    body.send_data(bytes.into(), !trailers).unwrap();
                    if trailers {
                        let ok = (Status::GRPC_STATUS, 0.into());
                        body.send_trailers([ok].into_iter().collect()).unwrap();
                    }
                }
                Fault::Http(status) => {
                    head(&mut respond, status).send_data(Bytes::new(), true).unwrap();
                }
            }
        }
    };
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let serve = serve.clone();
            tokio::spawn(async move { serve(socket).await });
        }
    });
    peer
}

/// Checks that the fault is retried, but not where an effect would matter.
async fn transient_with_effect(fault: Fault) -> Status {
    let env = test_util::isolate();
    env.no_delays();
    let server = raw(fault).await;
    let status = unrepeatable(&server.channel()).await.unwrap_err();
    assert_eq!(server.calls.get(), 1, "{fault:?}: {status:?}");
    let last = retried(&server.channel()).await.unwrap_err();
    assert_eq!(waits(&env).len(), 3, "{fault:?}: {last:?}");
    assert_eq!(status.breaker_outcome(), Outcome::Failure);
    status
}

fn find<E: Error + 'static>(status: &Status) -> Option<&E> {
    std::iter::successors(status.source(), |&link| link.source())
        .find_map(<dyn Error>::downcast_ref)
}

#[tokio::test]
async fn a_closed_port_had_no_effect() {
    let env = test_util::isolate();
    env.no_delays();
    // Bound, so that no other test gets the port, but not listening.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let endpoint = Endpoint::from_shared(format!("http://{}", socket.local_addr().unwrap()));
    let status = unrepeatable(&endpoint.unwrap().connect_lazy()).await.unwrap_err();
    assert_eq!((status.label(), waits(&env).len()), ("connect", 3), "{status:?}");
}

#[tokio::test]
async fn a_stalled_handshake_had_no_effect() {
    let (server, _never_accepts) = Peer::listen().await;
    let endpoint = Endpoint::from_shared(server.url.replace("http", "https")).unwrap();
    let channel =
        endpoint.tls_config(ClientTlsConfig::new().timeout(ms(20))).unwrap().connect_lazy();
    let status = once(&channel).await.unwrap_err();
    assert!(status.is_transient() && status.had_no_effect(), "{status:?}");
}

/// A server with a self-signed certificate, the endpoint for it, and that certificate.
async fn self_signed(wants_client_certificate: bool) -> (Peer, Endpoint, Certificate) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let certificate = Certificate::from_pem(made.cert.pem());
    let identity = Identity::from_pem(made.cert.pem(), made.signing_key.serialize_pem());
    let mut tls = ServerTlsConfig::new().identity(identity);
    if wants_client_certificate {
        tls = tls.client_ca_root(certificate.clone());
    }
    let server = Server::builder().tls_config(tls).unwrap();
    let peer = Echo::new(async |request| Ok(request.into_inner())).serve_on(server, None).await;
    let endpoint = Endpoint::from_shared(peer.url.replace("http", "https")).unwrap();
    (peer, endpoint, certificate)
}

#[tokio::test]
async fn an_untrusted_certificate_is_permanent_although_unavailable() {
    let env = test_util::isolate();
    let (server, endpoint, certificate) = self_signed(false).await;
    let channel = |tls| endpoint.clone().tls_config(tls).unwrap().connect_lazy();
    let status = retried(&channel(ClientTlsConfig::new())).await.unwrap_err();
    assert!(find::<ConnectError>(&status).is_some());
    assert_eq!((status.code(), status.label()), (Code::Unavailable, "tls"), "{status:?}");
    assert_eq!(status.breaker_outcome(), Outcome::Ignore);
    assert_eq!((waits(&env).len(), server.calls.get()), (0, 0));

    let trusting = channel(ClientTlsConfig::new().ca_certificate(certificate));
    assert_eq!(retried(&trusting).await.unwrap(), "ping");
}

#[tokio::test]
async fn https_without_a_tls_config_is_permanent() {
    let (_server, endpoint, _) = self_signed(false).await;
    let status = once(&endpoint.connect_lazy()).await.unwrap_err();
    assert!(!status.is_transient(), "{status:?}");
}

#[tokio::test]
async fn a_missing_client_certificate_is_permanent() {
    let _env = test_util::isolate();
    let (_server, endpoint, certificate) = self_signed(true).await;
    let tls = ClientTlsConfig::new().ca_certificate(certificate);
    let status = retried(&endpoint.tls_config(tls).unwrap().connect_lazy()).await.unwrap_err();
    assert!(!status.is_transient(), "{status:?}");
}

#[tokio::test]
async fn a_refused_stream_had_no_effect() {
    let env = test_util::isolate();
    env.no_delays();
    let server = raw(Fault::Reset(Reason::REFUSED_STREAM)).await;
    let status = unrepeatable(&server.channel()).await.unwrap_err();
    assert_eq!((status.label(), server.calls.get()), ("refused_stream", 4), "{status:?}");
}

#[tokio::test]
async fn any_other_reset_is_transient_under_its_code() {
    for (reason, code) in [
        (Reason::INTERNAL_ERROR, Code::Internal),
        (Reason::CANCEL, Code::Cancelled),
        (Reason::ENHANCE_YOUR_CALM, Code::ResourceExhausted),
    ] {
        assert_eq!(transient_with_effect(Fault::Reset(reason)).await.code(), code);
        transient_with_effect(Fault::ResetAfterHead(reason)).await;
    }
}

#[tokio::test]
async fn unknown_from_a_broken_pipe_is_transient() {
    for fault in [Fault::CutBeforeHead, Fault::CutAfterHead] {
        let status = transient_with_effect(fault).await;
        assert_eq!((status.code(), status.label()), (Code::Unknown, "connection_lost"));
        let in_h2 = find::<h2::Error>(&status).and_then(h2::Error::get_io);
        let cause = in_h2.or(find::<io::Error>(&status)).map(io::Error::kind);
        assert_eq!(cause, Some(io::ErrorKind::BrokenPipe), "{status:?}");
    }
}

#[tokio::test]
async fn a_truncated_stream_is_transient_without_a_source() {
    for fault in [Fault::End(HALF_A_MESSAGE, false), Fault::End(b"", false), Fault::End(b"", true)]
    {
        let status = transient_with_effect(fault).await;
        assert!(matches!(status.code(), Code::Unknown | Code::Internal), "{status:?}");
        assert_eq!((status.label(), status.source().is_none()), ("truncated_stream", true));
    }
}

#[tokio::test]
async fn an_undecodable_message_is_permanent() {
    let server = raw(Fault::End(b"\0\0\0\0\x02\xFF\xFF", true)).await;
    let status = once(&server.channel()).await.unwrap_err();
    assert_eq!((status.code(), status.is_transient()), (Code::Internal, false), "{status:?}");
}

#[tokio::test]
async fn a_proxys_http_status_follows_its_grpc_code() {
    for (http, transient) in [(429, true), (502, true), (503, true), (404, false), (500, false)] {
        let status = once(&raw(Fault::Http(http)).await.channel()).await.unwrap_err();
        assert_eq!(status.is_transient(), transient, "{http}: {status:?}");
    }
}

#[tokio::test]
async fn only_a_stream_that_was_never_taken_is_sent_again() {
    let env = test_util::isolate();
    env.no_delays();
    for (answers, runs) in [(&frames::UNPROCESSED[..], 4), (&frames::PROCESSED, 1)] {
        for answer in answers {
            let (url, requests) = frames::serve(answer).await;
            let channel = Endpoint::from_shared(url).unwrap().connect_lazy();
            let status = unrepeatable(&channel).await.unwrap_err();
            let seen = (requests.load(Relaxed), status.is_transient());
            assert_eq!(seen, (runs, true), "{answer:?}: {status:?}");
        }
    }
}
