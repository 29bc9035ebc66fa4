//! ureq.

use anyhow::Result;
use ureq::{Agent, Proxy};

use crate::check::Expect::{self, *};
use crate::peer::{Peer, response};

fn post(peer: &Peer) -> Result<()> {
    let config = Agent::config_builder().proxy(None).timeout_global(Some(peer.patience));
    config.build().new_agent().post(peer.url()).send("order")?.body_mut().read_to_string()?;
    Ok(())
}

async fn check(peer: Peer, expect: Expect) {
    peer.assert_connections(expect.of_blocking(|| post(&peer)));
}

cases! {
    refused: Peer::refusing(), Lost;
    reset: Peer::resetting(), Lost;
    hung_up: Peer::hanging_up(), Lost;
    timed_out: Peer::silent(), Lost;
    body_cut_off: Peer::cutting_off(), Lost;
    unavailable: Peer::answering(503, ""), Lost;
    too_many_requests: Peer::answering(429, ""), Lost;
    bad_credentials: Peer::answering(401, ""), Rejected;
    not_found: Peer::answering(404, ""), Rejected;
    not_http: Peer::sending("220 mail\r\n\r\n"), Ignored;
}

#[test]
fn a_write_that_is_redirected_to_a_refusal_is_not_repeated() {
    let down = Peer::refusing();
    let peer = Peer::sending(response(303, &format!("location: {}\r\n", down.url()), ""));
    peer.assert_connections(Lost.of_blocking(|| post(&peer)));
}

#[test]
fn a_proxy_is_tried_again_unless_it_wants_a_password() {
    for (status, expect) in [(503, Lost), (407, Ignored)] {
        let (proxy, origin) = (Peer::answering(status, ""), Peer::refusing());
        let config = Agent::config_builder().proxy(Some(Proxy::new(&proxy.url()).unwrap()));
        let agent = config.build().new_agent();
        // Only HTTPS needs a tunnel, which is refused before any TLS begins.
        let url = format!("https://{}", origin.address);
        let through_proxy = || Ok(agent.get(&url).call().map(drop)?);
        proxy.assert_connections(expect.of_blocking(through_proxy));
    }
}
