use reqwest::{Client, StatusCode};
use resilience_core::http::RequestBuilderExt;
use resilience_core::{attempt, resilient};
use std::io::{Error, ErrorKind::UnexpectedEof};

#[derive(Default)]
pub struct Download {
    pub bytes: Vec<u8>,
    etag: Option<String>,
}

impl Download {
    #[resilient(retries = 3, idle_timeout = "2s", idempotent = true)]
    pub async fn fetch(&mut self, client: &Client, url: &str) -> anyhow::Result<()> {
        // Overlap by a byte, since an empty range gets a 416.
        let from = self.bytes.len().saturating_sub(1);
        let mut request = client.get(url);
        if let Some(etag) = &self.etag {
            request = request.header("range", format!("bytes={from}-")).header("if-range", etag);
        }
        let mut response = request.send_checked().await?;
        let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let (etag, range) = (header("etag"), header("content-range").unwrap_or_default());
        if response.status() != StatusCode::PARTIAL_CONTENT {
            // The whole file: it is new, or the server ignores Range.
            *self = Self { bytes: Vec::new(), etag };
        } else if etag == self.etag && range.starts_with(&format!("bytes {from}-")) {
            self.bytes.truncate(from);
        } else {
            *self = Self::default();
            return Err(Error::new(UnexpectedEof, "got a part that was not asked for").into());
        }
        while let Some(chunk) = response.chunk().await? {
            self.bytes.extend_from_slice(&chunk);
            attempt::progress(self.bytes.len() as u64); // a new greatest length renews the retries
        }
        match range.rsplit('/').next().and_then(|size| size.parse::<usize>().ok()) {
            Some(size) if self.bytes.len() < size => Err(Error::from(UnexpectedEof).into()),
            _ => Ok(()),
        }
    }
}
