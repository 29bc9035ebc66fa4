//! For `.ci/consumer`: each version must find its own errors and functions, and no other's.

macro_rules! check {
    ($($version:ident),+) => {$({
        #[derive(Debug, thiserror::Error, $version::Transient)]
        #[error("down")]
        #[transient(crate = $version)]
        enum Fault {
            #[transient]
            Down,
        }

        #[$version::resilient(crate = $version, retries = 2, backoff = "none")]
        async fn $version(attempts: &mut u32) -> Result<(), Box<dyn std::error::Error>> {
            *attempts += 1;
            Err(Box::new(Fault::Down))
        }

        // It has not run yet, so only the linker's list can know of it.
        let listed: Vec<_> = $version::snapshot().functions.into_iter().map(|one| one.name).collect();
        assert_eq!(listed, [concat!("versions::main::", stringify!($version))]);

        let mut attempts = 0;
        $version(&mut attempts).await.unwrap_err();
        assert_eq!(attempts, 3, stringify!($version));
    })+};
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    check!(current, twin, later);
}
