//! Reads the URL that a user gave. No error quotes it, since it may hold a password.

use std::{fmt, io};

use redis::{ConnectionInfo, IntoConnectionInfo};

pub(super) const NEEDS_TLS: &str = "`rediss://` needs TLS; add the crate `redis` to your \
    dependencies with its feature `tokio-rustls-comp`, and `rustls` with one crypto provider, or \
    else install a default one";

const SCHEMES: [&str; 4] = ["redis://", "rediss://", "valkey://", "valkeys://"];

pub(super) struct Address {
    /// One server, some nodes of a Cluster, or the Sentinels.
    pub(super) servers: Vec<ConnectionInfo>,
    /// For Sentinels: the primary's name, and its login and database.
    pub(super) primary: Option<(String, ConnectionInfo)>,
}

impl Address {
    pub(super) fn parse(url: &str) -> io::Result<Self> {
        match url.trim().split_once("+sentinel://").filter(|(scheme, _)| !scheme.contains(':')) {
            Some((scheme, rest)) => Self::of_sentinels(scheme, rest),
            None => Self::of_servers(url),
        }
    }

    fn of_servers(urls: &str) -> io::Result<Self> {
        let (mut servers, mut start) = (Vec::new(), 0);
        // Any other comma may be part of a password.
        for (at, _) in urls.match_indices(',') {
            if SCHEMES.iter().any(|scheme| urls[at + 1..].trim_start().starts_with(scheme)) {
                servers.push(server(urls[start..at].trim())?);
                start = at + 1;
            }
        }
        servers.push(server(urls[start..].trim())?);
        Ok(Self { servers, primary: None })
    }

    fn of_sentinels(scheme: &str, rest: &str) -> io::Result<Self> {
        let malformed = || {
            invalid(
                "the Sentinel URL is not valid; write `redis+sentinel://[[user]:password@]host:port\
                 [,host:port]/name[/database][?sentinel_password=password]`",
            )
        };
        let (login, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let (rest, their_login) = match rest.split_once('?') {
            None => (rest, String::new()),
            Some((rest, query)) => (
                rest,
                format!(":{}@", query.strip_prefix("sentinel_password=").ok_or_else(malformed)?),
            ),
        };
        let (hosts, path) =
            rest.split_once('/').filter(|it| !it.1.is_empty()).ok_or_else(malformed)?;
        let (name, database) = path.split_once('/').unwrap_or((path, ""));
        let sentinel = |host: &str| server(&format!("{scheme}://{their_login}{}", host.trim()));
        Ok(Self {
            primary: Some((
                name.to_owned(),
                server(&format!("{scheme}://{login}primary/{database}"))?,
            )),
            servers: hosts.split(',').map(sentinel).collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn passwords(&self) -> impl Iterator<Item = &str> {
        let servers = self.servers.iter().chain(self.primary.iter().map(|(_, login)| login));
        servers.filter_map(|server| server.redis_settings().password()).filter(|it| !it.is_empty())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers: Vec<_> = self.servers.iter().map(|it| it.addr().to_string()).collect();
        f.write_str(&servers.join(", "))
    }
}

fn invalid(message: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

fn server(url: &str) -> io::Result<ConnectionInfo> {
    let malformed = || {
        invalid(
            "the Redis URL is not valid; write `redis://[[user]:password@]host[:port][/database]`, \
             with any `/`, `?`, `#` or `@` in the password percent-encoded",
        )
    };
    // Part of such a password would be taken for the host, which errors do name.
    let rest = SCHEMES.iter().find_map(|scheme| url.strip_prefix(scheme)).unwrap_or_default();
    if rest.rsplit_once('@').is_some_and(|(login, _)| login.contains(['/', '?', '#'])) {
        return Err(malformed());
    }
    match url.into_connection_info() {
        Ok(server) => {
            let settings = server.tcp_settings().clone().set_nodelay(true);
            Ok(server.set_tcp_settings(settings))
        }
        Err(error) if error.to_string().contains("with TLS") => Err(invalid(NEEDS_TLS)),
        Err(_) => Err(malformed()),
    }
}
