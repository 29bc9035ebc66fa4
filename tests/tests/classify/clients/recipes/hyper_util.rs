use hyper::{Request, Response, body::Incoming};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use resilience_core::{http::Sending, register_transient};

register_transient!(hyper::Error, |error| !error.is_user() && !error.is_parse());

async fn send(client: &Client<HttpConnector, String>, request: Request<String>) -> Result<Response<Incoming>> {
    let sending = Sending::start(request.method(), request.headers());
    let response = match client.request(request).await {
        Err(error) if error.is_connect() => {
            sending.never_sent();
            return Err(error.into());
        }
        result => result?,
    };
    sending.answered_directly(response.status(), response.headers())?;
    Ok(response)
}
