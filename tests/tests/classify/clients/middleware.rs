//! reqwest-middleware.

use super::checks;
use reqwest_middleware::{ClientBuilder, ClientWithMiddleware, Middleware, Next};
use resilience_core::Transient;
use resilience_core::http::StatusError;

#[derive(Debug, thiserror::Error, Transient)]
#[error(transparent)]
enum Typed {
    #[transient(delegate)]
    Status(#[from] StatusError),
    #[transient(delegate)]
    Reqwest(#[from] reqwest::Error),
    #[transient(delegate)]
    Middleware(anyhow::Error),
    Limit(#[from] resilience_core::Error),
}

impl From<reqwest_middleware::Error> for Typed {
    fn from(error: reqwest_middleware::Error) -> Self {
        match error {
            reqwest_middleware::Error::Reqwest(error) => Self::Reqwest(error),
            reqwest_middleware::Error::Middleware(error) => Self::Middleware(error),
        }
    }
}

/// Fails with the request's extension, if it has one.
struct Failing;

#[async_trait::async_trait]
impl Middleware for Failing {
    async fn handle(
        &self,
        request: reqwest::Request,
        extensions: &mut http::Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<reqwest::Response> {
        match extensions.remove::<resilience_tests::Fault>() {
            Some(fault) => Err(reqwest_middleware::Error::middleware(fault)),
            None => next.run(request, extensions).await,
        }
    }
}

fn client() -> ClientWithMiddleware {
    ClientBuilder::new(crate::clients::client()).with(Failing).build()
}

check_recipe!(has_proof: false, {
    include!("recipes/middleware.rs");

    async fn fetch(method: ::http::Method, url: &str, headers: ::http::HeaderMap) -> Result<String> {
        Ok(send(super::client().request(method, url).headers(headers)).await?.text().await?)
    }

    #[tokio::test]
    async fn the_clients_own_timeout_is_transient() {
        let server = crate::clients::peers::Server::new([crate::clients::peers::Reply::Stall]).await;
        let request = super::client().get(&server.url).timeout(resilience_tests::ms(20));
        assert!(send(request).await.unwrap_err().is_transient());
    }

    #[tokio::test]
    async fn a_middleware_sees_its_extension_and_its_error_keeps_its_hint() {
        let (url, wait) = (crate::clients::peers::closed_port(), resilience_tests::secs(7));
        let request = super::client().get(url).with_extension(resilience_tests::Fault::Busy(wait));
        assert_eq!(send(request).await.unwrap_err().retry_after(), Some(wait));
    }
});
