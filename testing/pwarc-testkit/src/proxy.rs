//! A loopback proxy that delays, slows, drops and cuts the replies of an HTTP server.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

/// What happens to one reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// It is passed on at once.
    Pass,
    /// It is passed on after this time.
    Delay(Duration),
    /// The connection is closed after this many of its bytes. With 0 it is lost, though the server did the work.
    CutAfter(usize),
}

struct Shared {
    server: SocketAddr,
    treat: Box<dyn Fn(u64) -> Treatment + Send + Sync>,
    bytes_per_second: Option<u64>,
    /// When the link, which all connections share, is free again.
    busy_until: Mutex<Instant>,
    replies: AtomicU64,
    bytes: AtomicU64,
}

/// A running proxy. It lives until the process ends.
pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Proxy {
    /// Starts a proxy for `server`. `treat` gets the number of each reply, from 0.
    pub fn start(
        server: SocketAddr,
        bytes_per_second: Option<u64>,
        treat: impl Fn(u64) -> Treatment + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared {
            server,
            treat: Box::new(treat),
            bytes_per_second,
            busy_until: Mutex::new(Instant::now()),
            replies: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
        });
        let proxy = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || shared.connect(&client));
            }
        });
        proxy
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The number of replies so far.
    pub fn replies(&self) -> u64 {
        self.shared.replies.load(Ordering::SeqCst)
    }

    /// The number of bytes in all replies so far.
    pub fn bytes(&self) -> u64 {
        self.shared.bytes.load(Ordering::SeqCst)
    }
}

impl Shared {
    fn connect(&self, client: &TcpStream) -> io::Result<()> {
        let server = TcpStream::connect(self.server)?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        // The first bytes from the server after any from the client are the start of a new reply.
        let asked = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                let _ = forward_requests(client, &server, &asked);
                let _ = server.shutdown(Shutdown::Both);
            });
            let _ = self.forward_replies(&server, client, &asked);
            client.shutdown(Shutdown::Both)
        })
    }

    fn forward_replies(&self, mut server: &TcpStream, mut client: &TcpStream, asked: &AtomicBool) -> io::Result<()> {
        let mut buffer = vec![0; 256 << 10];
        let mut allowed = usize::MAX;
        loop {
            let len = server.read(&mut buffer)?;
            if len > 0 && asked.swap(false, Ordering::SeqCst) {
                allowed = usize::MAX;
                match (self.treat)(self.replies.fetch_add(1, Ordering::SeqCst)) {
                    Treatment::Pass => {}
                    Treatment::Delay(time) => thread::sleep(time),
                    Treatment::CutAfter(bytes) => allowed = bytes,
                }
            }
            let passed = len.min(allowed);
            allowed -= passed;
            self.wait_for_link(passed);
            self.bytes.fetch_add(passed as u64, Ordering::SeqCst);
            client.write_all(&buffer[..passed])?;
            if len == 0 || allowed == 0 {
                return Ok(());
            }
        }
    }

    fn wait_for_link(&self, len: usize) {
        let Some(rate) = self.bytes_per_second else { return };
        let mut busy_until = self.busy_until.lock().unwrap();
        *busy_until = Instant::now().max(*busy_until) + Duration::from_secs_f64(len as f64 / rate as f64);
        let wait = busy_until.saturating_duration_since(Instant::now());
        drop(busy_until);
        thread::sleep(wait);
    }
}

fn forward_requests(mut client: &TcpStream, mut server: &TcpStream, asked: &AtomicBool) -> io::Result<()> {
    let mut buffer = vec![0; 256 << 10];
    loop {
        let len = client.read(&mut buffer)?;
        if len == 0 {
            return Ok(());
        }
        asked.store(true, Ordering::SeqCst);
        server.write_all(&buffer[..len])?;
    }
}
