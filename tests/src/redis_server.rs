//! A throwaway `redis-server`, for tests that `.ci/databases` runs.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command};
use std::thread::sleep;

use tempfile::TempDir;

use crate::ms;

/// A server on a free loopback port, with a directory of its own. Dropping it ends both.
#[derive(Debug)]
pub struct RedisServer {
    port: u16,
    options: Vec<String>,
    dir: TempDir,
    process: Option<Child>,
}

impl RedisServer {
    /// Starts one, with options such as `--maxclients 1`, and waits until it listens.
    pub fn start(options: &str) -> Self {
        let options = options.split_whitespace().map(str::to_owned).collect();
        let dir = tempfile::tempdir().unwrap();
        let mut server = Self { port: free_port(), options, dir, process: None };
        // Another test may take the port first.
        for _ in 0..5 {
            if server.launch().is_ok() {
                return server;
            }
            server.port = free_port();
        }
        server.restart();
        server
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Kills it, as a crash would. Only what `SAVE` or `--appendonly yes` wrote survives.
    pub fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Freezes it with `STOP`, or thaws it with `CONT`.
    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        assert!(crate::signal::signal(self.process.as_ref().expect("it is running"), name));
    }

    /// Starts it again on the same port. It may still be loading its data when this returns.
    pub fn restart(&mut self) {
        self.launch().unwrap_or_else(|log| panic!("redis-server did not start:\n{log}"));
    }

    /// Starts it again, with more options.
    pub fn restart_with(&mut self, options: &str) {
        self.options.extend(options.split_whitespace().map(str::to_owned));
        self.restart();
    }

    /// The error is the server's log.
    fn launch(&mut self) -> Result<(), String> {
        self.stop();
        let path = self.dir.path().join("log");
        let log = File::create(&path).unwrap();
        // A Sentinel needs a file that it can write, and it tells replicas to write theirs.
        File::options().create(true).append(true).open(self.dir.path().join("config")).unwrap();
        let process = Command::new("redis-server")
            .args(["config", "--bind", "127.0.0.1", "--port", &self.port.to_string(), "--save", ""])
            .args(&self.options)
            .current_dir(&self.dir)
            .stderr(log.try_clone().unwrap())
            .stdout(log)
            .spawn()
            .expect("redis-server is not installed: run .ci/databases");
        let process = self.process.insert(process);
        for _ in 0..6000 {
            let log = fs::read_to_string(&path).unwrap();
            if ["Ready to accept connections", "Loading RDB", "Sentinel ID"]
                .iter()
                .any(|it| log.contains(it))
            {
                return Ok(());
            }
            if process.try_wait().unwrap().is_some() {
                break;
            }
            sleep(ms(10));
        }
        Err(fs::read_to_string(&path).unwrap())
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A loopback port that was free a moment ago.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
