//! Scripted peers on the loopback interface.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use socket2::{Domain, SockRef, Socket, Type};

pub struct Peer {
    pub address: SocketAddr,
    /// The time limit for a client. It is short only where it is meant to pass.
    pub patience: Duration,
    /// `None` if a client may fail before its connection has been counted.
    connections: Option<Arc<AtomicUsize>>,
    _reserved: Option<Socket>,
}

const LONG: Duration = Duration::from_secs(60);
pub const SHORT: Duration = Duration::from_millis(50);

impl Peer {
    /// Runs the script for each connection, until the process ends.
    pub fn new(script: impl Fn(Line) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        let connections = Arc::new(AtomicUsize::new(0));
        let (count, script) = (Arc::clone(&connections), Arc::new(script));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let number = count.fetch_add(1, SeqCst);
                let script = Arc::clone(&script);
                thread::spawn(move || script(Line { number, stream: BufReader::new(stream) }));
            }
        });
        Self { address, patience: LONG, connections: Some(connections), _reserved: None }
    }

    /// Holds a port without listening, so that no other test can take it.
    pub fn refusing() -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into()).unwrap();
        let address = socket.local_addr().unwrap().as_socket().unwrap();
        Self { address, patience: LONG, connections: None, _reserved: Some(socket) }
    }

    pub fn silent() -> Self {
        Self { patience: SHORT, connections: None, ..Self::new(Line::ignore) }
    }

    /// Reads an HTTP request, sends this text and hangs up.
    pub fn sending(text: impl Into<String>) -> Self {
        let text = text.into();
        Self::new(move |mut line| {
            line.read_request()?;
            line.send(&text)
        })
    }

    pub fn answering(status: u16, body: &str) -> Self {
        Self::sending(response(status, "", body))
    }

    pub fn hanging_up() -> Self {
        Self::sending("")
    }

    pub fn cutting_off() -> Self {
        Self::sending(response(200, "", "lost").trim_end_matches("lost"))
    }

    pub fn resetting() -> Self {
        Self::new(|mut line| {
            line.read_request()?;
            line.reset()
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Checks nothing for a peer that refuses or is silent.
    #[track_caller]
    pub fn assert_connections(&self, expected: usize) {
        if let Some(connections) = &self.connections {
            assert_eq!(connections.load(SeqCst), expected, "connections");
        }
    }
}

/// It closes the connection, so that a count of connections is a count of requests.
pub fn response(status: u16, headers: &str, body: &str) -> String {
    let length = body.len();
    format!(
        "HTTP/1.1 {status} Scripted\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n{body}"
    )
}

/// The peer's end of a connection.
pub struct Line {
    /// How many came before it.
    pub number: usize,
    pub stream: BufReader<TcpStream>,
}

impl Line {
    pub fn send(&mut self, text: &str) -> io::Result<()> {
        self.stream.get_mut().write_all(text.as_bytes())
    }

    pub fn read(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.stream.read_line(&mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(line.trim_end().to_owned()),
        }
    }

    /// Reads an HTTP request, and gives its head in lower case.
    pub fn read_request(&mut self) -> io::Result<String> {
        let (mut head, mut length) = (String::new(), 0);
        loop {
            let header = self.read()?.to_ascii_lowercase();
            if header.is_empty() {
                return self.stream.read_exact(&mut vec![0; length]).map(|()| head);
            } else if let Some(value) = header.strip_prefix("content-length: ") {
                length = value.parse().map_err(io::Error::other)?;
            }
            head += &header;
            head.push('\n');
        }
    }

    pub fn reset(self) -> io::Result<()> {
        SockRef::from(self.stream.get_ref()).set_linger(Some(Duration::ZERO))
    }

    /// Says nothing more until the client leaves.
    pub fn ignore(mut self) -> io::Result<()> {
        io::copy(&mut self.stream, &mut io::sink()).map(drop)
    }
}
