use eventsource_stream::{EventStreamError, Eventsource};
use futures::{StreamExt, TryStreamExt, stream};
use resilience_core::{Transient, attempt, http::RequestBuilderExt, register_transient};

register_transient!(EventStreamError<reqwest::Error>, |error| match error {
    EventStreamError::Transport(error) => Some(error.is_transient()),
    EventStreamError::Utf8(error) => Some(error.utf8_error().error_len().is_none()), // Cut off inside a character.
    EventStreamError::Parser(_) => None,
});

async fn read(mut request: reqwest::RequestBuilder, last_id: &mut String, mut handle: impl FnMut(String)) -> Result<()> {
    if !last_id.is_empty() {
        request = request.header("last-event-id", last_id.as_str());
    }
    let mut bytes = request.send_checked().await?.bytes_stream().fuse();
    // eventsource-stream 0.2.3 panics if it starts with a byte order mark, so give it a blank line instead.
    let mut start = Vec::new();
    while start.len() < 3 {
        let Some(chunk) = bytes.try_next().await? else { break };
        start.extend(chunk);
    }
    let start = [b"\n", start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start)].concat();
    let mut events = stream::iter([Ok(start.into())]).chain(bytes).eventsource();
    while let Some(event) = events.try_next().await? {
        if event.data == "[DONE]" {
            return Ok(());
        }
        if event.id.is_empty() || event.id == *last_id {
            attempt::mark_effect(); // It has no id of its own, so a retry would deliver it again.
        }
        *last_id = event.id;
        handle(event.data);
    }
    Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into())
}
