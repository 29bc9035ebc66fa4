use resilience_core::{Transient, http::StatusError};

#[derive(Debug, thiserror::Error, Transient)]
#[error(transparent)]
enum FetchError {
    #[transient(delegate)]
    Status(#[from] StatusError),
    #[transient(delegate)]
    Client(Box<dyn std::error::Error + Send + Sync>),
    Limit(#[from] resilience_core::Error),
}

impl From<reqwest::Error> for FetchError {
    fn from(error: reqwest::Error) -> Self {
        Self::Client(error.into())
    }
}
