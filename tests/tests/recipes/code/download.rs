use reqwest::{Client, StatusCode, header::HeaderValue};
use resilience_core::http::{Error, RequestBuilderExt};
use resilience_core::{attempt, resilient};

#[derive(Default)]
pub struct Download {
    pub bytes: Vec<u8>,
    etag: Option<HeaderValue>,
}

impl Download {
    #[resilient(retries = 3, idle_timeout = "2s", idempotent = true)]
    pub async fn fetch(&mut self, client: &Client, url: &str) -> Result<(), Error> {
        // Overlap by a byte, since an empty range gets a 416.
        let from = self.bytes.len().saturating_sub(1);
        let mut request = client.get(url);
        if let Some(etag) = &self.etag {
            request = request.header("range", format!("bytes={from}-")).header("if-range", etag);
        }
        let mut response = request.send_checked().await?;
        if response.status() == StatusCode::PARTIAL_CONTENT {
            self.bytes.truncate(from);
        } else {
            // The whole file: it is new, or the server ignores Range.
            self.bytes.clear();
            self.etag = response.headers().get("etag").cloned();
        }
        while let Some(chunk) = response.chunk().await? {
            self.bytes.extend_from_slice(&chunk);
            attempt::progress(self.bytes.len() as u64); // a new greatest length renews the retries
        }
        Ok(())
    }
}
