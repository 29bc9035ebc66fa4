//! A throwaway PostgreSQL that a test can stop and restart, for tests that `.ci/databases` runs.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::thread::sleep;

use tempfile::TempDir;

use crate::ms;
use crate::signal::signal;

const MISSING: &str = "PostgreSQL's programs are not on the PATH: run .ci/databases";

/// A server that listens only on a Unix socket, in a private directory. Dropping it ends both.
#[derive(Debug)]
pub struct PostgresServer {
    dir: TempDir,
    /// The user and group that it runs as in place of root, which it refuses.
    owner: Option<(u32, u32)>,
    process: Option<Child>,
}

impl PostgresServer {
    /// Makes an empty database, and waits until it accepts connections.
    pub fn start() -> Self {
        let (dir, owner) = private_dir();
        let mut server = Self { dir, owner, process: None };
        let options = "-D data -U test -A trust --no-locale -E UTF8 --no-sync".split(' ');
        let made = server.command("initdb").args(options).output().expect(MISSING);
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        server.restart();
        server
    }

    pub fn socket_dir(&self) -> String {
        self.dir.path().display().to_string()
    }

    pub fn url(&self) -> String {
        format!("postgres://test@localhost:5432/postgres?host={}", self.socket_dir())
    }

    /// Stops it with no checkpoint, so that it next starts as it would after a crash.
    pub fn stop(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        // SIGKILL would leave its children running, and its shared memory behind.
        if matches!(process.try_wait(), Ok(None)) && !signal(&process, "QUIT") {
            let _ = process.kill();
        }
        let _ = process.wait();
    }

    /// Starts it again, and waits until it has recovered what was committed.
    pub fn restart(&mut self) {
        self.stop();
        let path = self.dir.path().join("log");
        let log = File::create(&path).unwrap();
        // Commits still reach the kernel, so only a crash of the machine could lose one.
        let process = self
            .command("postgres")
            .args(["-D", "data", "--listen_addresses=", "--port=5432", "--fsync=off", "-k"])
            .arg(self.dir.path())
            .stderr(log.try_clone().unwrap())
            .stdout(log)
            .spawn()
            .expect(MISSING);
        let process = self.process.insert(process);
        for _ in 0..6000 {
            if fs::read_to_string(&path).unwrap().contains("ready to accept connections") {
                return;
            }
            if process.try_wait().unwrap().is_some() {
                break;
            }
            sleep(ms(10));
        }
        panic!("postgres did not start:\n{}", fs::read_to_string(&path).unwrap());
    }

    fn command(&self, program: &str) -> Command {
        as_owner(program, self.dir.path(), self.owner)
    }
}

/// With the user and group that own it in place of root.
pub(crate) fn private_dir() -> (TempDir, Option<(u32, u32)>) {
    let dir = tempfile::tempdir().unwrap();
    fs::set_permissions(&dir, fs::Permissions::from_mode(0o700)).unwrap();
    let owner = (fs::metadata(&dir).unwrap().uid() == 0).then(|| (nobody("-u"), nobody("-g")));
    if let Some((user, group)) = owner {
        chown(&dir, Some(user), Some(group)).unwrap();
    }
    (dir, owner)
}

pub(crate) fn as_owner(program: &str, dir: &Path, owner: Option<(u32, u32)>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir);
    if let Some((user, group)) = owner {
        command.uid(user).gid(group);
    }
    command
}

impl Drop for PostgresServer {
    fn drop(&mut self) {
        self.stop();
    }
}

fn nobody(which: &str) -> u32 {
    let output = Command::new("id").args([which, "nobody"]).output().unwrap();
    String::from_utf8_lossy(&output.stdout).trim().parse().expect("there is no user `nobody`")
}
