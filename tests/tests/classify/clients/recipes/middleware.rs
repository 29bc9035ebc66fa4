use reqwest_middleware::{Error, RequestBuilder};
use resilience_core::{Transient, http, register_transient};

register_transient!(Error, |error| match error {
    Error::Reqwest(error) => error as &dyn Transient,
    Error::Middleware(error) => error,
});

async fn send(mut request: RequestBuilder) -> Result<reqwest::Response> {
    let mut extensions = std::mem::take(request.extensions());
    let (client, request) = request.build_split();
    let request = request?;
    let (method, headers) = (request.method().clone(), request.headers().clone());
    let _sending = http::Sending::start(&method, &headers);
    let response = client.execute_with_extensions(request, &mut extensions).await?;
    http::classify(&method, &headers, response.status(), response.headers())?;
    Ok(response)
}
