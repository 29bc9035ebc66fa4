//! Clients that send at random times, whether or not earlier requests have been answered.

use std::time::Duration;

use http::uri::PathAndQuery;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use resilience_core::http::RequestBuilderExt;
use resilience_core::{Policy, grpc};
use resilience_tests::ms;
use tokio::time::{Instant, sleep_until, timeout};
use tonic::transport::{Channel, Endpoint};
use tonic_prost::ProstCodec;

pub const WARM_UP: Duration = ms(700);
pub const MEASURED: Duration = ms(2_000);
const PATIENCE: Duration = ms(600);

#[derive(Clone)]
pub enum Client {
    Http(reqwest::Client, String),
    Grpc(Channel),
}

pub struct Sample {
    /// When it was due to be sent, from the start. Its latency counts from then.
    pub at: Duration,
    pub took: Duration,
    /// `None` if the client gave up waiting.
    pub served: Option<bool>,
}

impl Client {
    pub fn new(grpc: bool, url: &str) -> Self {
        if grpc {
            return Self::Grpc(Endpoint::from_shared(url.to_owned()).unwrap().connect_lazy());
        }
        let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        Self::Http(builder.build().unwrap(), url.to_owned())
    }

    /// Without a policy, it uses nothing of this library.
    async fn call(&self, policy: Option<Policy>) -> bool {
        match (self, policy) {
            (Self::Http(client, url), None) => {
                client.get(url).send().await.is_ok_and(|response| response.status().is_success())
            }
            (Self::Http(client, url), Some(policy)) => {
                policy.run(|| client.get(url).send_checked()).await.is_ok()
            }
            (Self::Grpc(channel), None) => unary(channel, tonic::Request::new(())).await.is_ok(),
            (Self::Grpc(channel), Some(policy)) => {
                policy.run(|| unary(channel, grpc::request(()))).idempotent(true).await.is_ok()
            }
        }
    }

    /// The answers a second that 16 callers get, who each wait for one before asking again.
    pub async fn capacity(&self) -> f64 {
        let (from, length) = (Instant::now() + ms(200), ms(1_000));
        let caller = async |_| {
            let mut served = 0;
            while self.call(None).await && Instant::now() < from + length {
                served += u32::from(Instant::now() >= from);
            }
            f64::from(served)
        };
        futures::future::join_all((0..16).map(caller)).await.iter().sum::<f64>()
            / length.as_secs_f64()
    }

    pub async fn offer(self, per_second: f64, policy: Option<Policy>, seed: u64) -> Vec<Sample> {
        let (start, mut random) = (Instant::now(), StdRng::seed_from_u64(seed));
        // Each period gets exactly its share, so that chance does not change the load.
        let (mut times, mut calls) = (Vec::new(), Vec::new());
        for (from, length) in [(Duration::ZERO, WARM_UP), (WARM_UP, MEASURED)] {
            let count = (per_second * length.as_secs_f64()) as usize;
            times.extend((0..count).map(|_| from + length.mul_f64(random.random())));
        }
        times.sort();
        for at in times {
            sleep_until(start + at).await;
            let (client, policy) = (self.clone(), policy.clone());
            calls.push(tokio::spawn(async move {
                let served = timeout(PATIENCE, client.call(policy)).await.ok();
                Sample { at, took: (start + at).elapsed(), served }
            }));
        }
        futures::future::try_join_all(calls).await.unwrap()
    }
}

async fn unary(channel: &Channel, request: tonic::Request<()>) -> Result<(), tonic::Status> {
    let mut client = tonic::client::Grpc::new(channel.clone());
    client.ready().await.map_err(|error| tonic::Status::from_error(error.into()))?;
    let path = PathAndQuery::from_static("/load.Work/Run");
    client.unary(request, path, ProstCodec::default()).await.map(tonic::Response::into_inner)
}
