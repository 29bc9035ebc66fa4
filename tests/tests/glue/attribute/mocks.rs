//! mockall copies a method's attributes onto struct fields, so the attribute stays outside it.

use mockall::automock;
use resilience_core::resilient;
use resilience_tests::{Fault, Script};

#[automock]
trait Store {
    async fn get(&self, key: String) -> Result<String, Fault>;
}

struct Remote(Script);

impl Store for Remote {
    #[resilient]
    async fn get(&self, key: String) -> Result<String, Fault> {
        self.0.call().map(|()| key)
    }
}

#[tokio::test(start_paused = true)]
async fn an_implementation_of_a_mocked_trait_retries_and_the_mock_does_not() {
    assert_eq!(Remote(Script::failing(2)).get("a".into()).await.unwrap(), "a");
    let mut mock = MockStore::new();
    mock.expect_get().times(1).returning(|_| Err(Fault::Down));
    assert_eq!(mock.get("a".into()).await, Err(Fault::Down));
}

struct Client(Script);

#[automock]
impl Client {
    async fn get(&self, key: String) -> Result<String, Fault> {
        self.get_with_retries(key).await
    }
}

impl Client {
    #[resilient]
    async fn get_with_retries(&self, key: String) -> Result<String, Fault> {
        self.0.call().map(|()| key)
    }
}

#[tokio::test(start_paused = true)]
async fn a_mocked_struct_retries_in_a_second_block() {
    assert_eq!(Client(Script::failing(2)).get("a".into()).await.unwrap(), "a");
    let mut mock = MockClient::new();
    mock.expect_get().times(1).returning(|_| Err(Fault::Down));
    assert_eq!(mock.get("a".into()).await, Err(Fault::Down));
}
