//! deadpool and bb8.

use std::io;
use std::net::SocketAddr;

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::check::Expect::*;
use crate::peer::{Peer, SHORT};

/// Connects to a server that greets it with `+`, or with `-` for a wrong password.
#[derive(Debug)]
struct Manager(SocketAddr);

impl Manager {
    async fn log_in(&self) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect(self.0).await?;
        match stream.read_u8().await? {
            b'+' => Ok(stream),
            _ => Err(io::Error::other("wrong password")),
        }
    }
}

fn greeting(text: &'static str) -> Peer {
    Peer::new(move |mut line| line.send(text))
}

mod with_deadpool {
    use deadpool::managed::{self, Metrics, Pool, RecycleResult};

    use super::*;
    use crate::check::Expect;

    impl managed::Manager for Manager {
        type Type = TcpStream;
        type Error = io::Error;

        async fn create(&self) -> io::Result<TcpStream> {
            self.log_in().await
        }

        async fn recycle(&self, _: &mut TcpStream, _: &Metrics) -> RecycleResult<io::Error> {
            Ok(())
        }
    }

    fn pool(peer: &Peer) -> Pool<Manager> {
        let builder = Pool::builder(Manager(peer.address)).runtime(deadpool::Runtime::Tokio1);
        let builder = builder.wait_timeout(Some(SHORT)).create_timeout(Some(peer.patience));
        builder.max_size(1).build().unwrap()
    }

    async fn get(pool: &Pool<Manager>, expect: Expect) -> usize {
        expect.of(async || Ok(pool.get().await.map(drop)?)).await
    }

    async fn check(peer: Peer, expect: Expect) {
        peer.assert_connections(get(&pool(&peer), expect).await);
    }

    cases! {
        refused: Peer::refusing(), NotTaken;
        timed_out: Peer::silent(), NotTaken;
        hung_up: greeting(""), NotTaken;
        bad_credentials: greeting("-"), Ignored;
    }

    #[tokio::test]
    async fn full() {
        let pool = pool(&greeting("+"));
        let _held = pool.get().await.unwrap();
        get(&pool, NotTaken).await;
    }

    #[tokio::test]
    async fn closed() {
        let pool = pool(&greeting("+"));
        pool.close();
        get(&pool, Ignored).await;
    }
}

mod with_bb8 {
    use bb8::{ManageConnection, Pool, RunError};

    use super::*;

    impl ManageConnection for Manager {
        type Connection = TcpStream;
        type Error = io::Error;

        async fn connect(&self) -> io::Result<TcpStream> {
            self.log_in().await
        }

        async fn is_valid(&self, _: &mut TcpStream) -> io::Result<()> {
            Ok(())
        }

        fn has_broken(&self, _: &mut TcpStream) -> bool {
            false
        }
    }

    fn builder() -> bb8::Builder<Manager> {
        Pool::builder().max_size(1).connection_timeout(SHORT)
    }

    async fn check(peer: Peer) {
        let pool = builder().build_unchecked(Manager(peer.address));
        NotTaken.of(async || Ok(pool.get().await.map(drop)?)).await;
    }

    cases! {
        refused: Peer::refusing();
        bad_credentials_look_like_a_timeout: greeting("-");
    }

    #[tokio::test]
    async fn min_idle_reports_bad_credentials() {
        let error = builder().min_idle(1).build(Manager(greeting("-").address)).await.unwrap_err();
        assert_eq!(error.to_string(), "wrong password");
    }

    #[tokio::test]
    async fn full() {
        let pool = builder().min_idle(1).build(Manager(greeting("+").address)).await.unwrap();
        let _held = pool.get().await.unwrap();
        NotTaken.of(async || Ok(pool.get().await.map(drop)?)).await;
    }

    /// `?` can put any error of the connection there, so it may follow a write.
    #[tokio::test]
    async fn a_users_error_proves_nothing() {
        let peer = greeting("");
        let manager = Manager(peer.address);
        let log_in = async || Ok(manager.log_in().await.map(drop).map_err(RunError::User)?);
        peer.assert_connections(Lost.of(log_in).await);
    }
}
