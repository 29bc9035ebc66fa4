//! A throwaway proxy or pooler, for tests that `.ci/databases` runs.

use std::fs;
use std::net::TcpStream;
use std::process::{Child, Command};

use tempfile::TempDir;

use crate::ms;
use crate::postgres_server::{as_owner, private_dir};
use crate::redis_server::free_port;

/// A program on a free loopback port, with a directory of its own. Dropping it ends both.
#[derive(Debug)]
pub struct Program {
    pub port: u16,
    process: Child,
    _dir: TempDir,
}

impl Program {
    /// `command` reads the file `config`, in which `PORT` stands for the port. It waits until that listens.
    pub fn start(command: &str, config: &str) -> Self {
        let ((dir, owner), port) = (private_dir(), free_port());
        fs::write(dir.path().join("config"), config.replace("PORT", &port.to_string())).unwrap();
        fs::write(dir.path().join("users"), "\"test\" \"\"").unwrap();
        let (log, mut words) = (dir.path().join("log"), command.split(' '));
        let mut command: Command = as_owner(words.next().unwrap(), dir.path(), owner);
        let process = command.args(words).stderr(fs::File::create(&log).unwrap()).spawn();
        let mut this =
            Self { port, process: process.expect("not installed: run .ci/databases"), _dir: dir };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            let has_ended = this.process.try_wait().unwrap().is_some();
            assert!(!has_ended, "{}", fs::read_to_string(&log).unwrap());
            std::thread::sleep(ms(10));
        }
        this
    }

    /// `http` is the inside of nginx's block of that name.
    pub fn nginx(http: &str) -> Self {
        let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|it| format!("{it}_temp_path temp;"));
        let config = format!(
            "daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {} {http} }}",
            paths.concat()
        );
        Self::start("nginx -p . -c config -e stderr", &config)
    }

    /// PgBouncer in transaction mode, before the PostgreSQL whose socket is in `dir`.
    pub fn pgbouncer(dir: &str) -> Self {
        let config = format!(
            "[databases]\npostgres = host={dir}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = PORT\n\
             unix_socket_dir =\nauth_type = trust\nauth_file = users\npool_mode = transaction\n\
             default_pool_size = 8\nserver_login_retry = 1\nignore_startup_parameters = extra_float_digits\n"
        );
        Self::start("pgbouncer config", &config)
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
