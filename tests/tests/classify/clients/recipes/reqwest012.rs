use resilience_core::{http, register_transient};

register_transient!(hyper::Error, |error| !error.is_user() && !error.is_parse());
register_transient!(reqwest::Error, |error| error.is_timeout().then_some(true));
register_transient!(reqwest::Error, |error| {
    let none = Default::default();
    http::classify(&reqwest::Method::GET, &none, error.status()?, &none).err()
});

async fn send(request: reqwest::RequestBuilder) -> Result<reqwest::Response> {
    let (client, request) = request.build_split();
    let request = request?;
    let (method, headers) = (request.method().clone(), request.headers().clone());
    let _sending = http::Sending::start(&method, &headers);
    let response = client.execute(request).await?;
    http::classify(&method, &headers, response.status(), response.headers())?;
    Ok(response)
}
