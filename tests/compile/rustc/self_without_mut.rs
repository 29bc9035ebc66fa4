use resilience_core::resilient;

pub struct Rows(std::iter::FromFn<fn() -> Option<u32>>);

impl Rows {
    #[resilient]
    pub async fn drain(self) -> std::io::Result<usize> {
        Ok(self.0.by_ref().count())
    }
}

fn main() {}
