//! Keeps the number of open connections below a limit, without letting idle ones lock other clients out.
//!
//! Each connection takes an open file, and a download takes a thread and a second file. macOS allows a process 256
//! open files by default. So when a client arrives and all places are taken, the connection that has been idle longest
//! is closed. A paused download is idle, but a request that the server is still working on is not.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, Request};
use axum::middleware::Next;
use axum::response::Response;
use axum::serve::{IncomingStream, Listener};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};

use crate::work::POLL;

const MAX_CONNECTIONS: usize = 48;
/// A connection is closed for a newcomer only after it has been idle this long.
const MIN_IDLE: Duration = Duration::from_secs(2);

/// A listener that has at most [`MAX_CONNECTIONS`] open.
pub struct LimitedListener {
    listener: TcpListener,
    open: Vec<Weak<Mutex<State>>>,
}

impl LimitedListener {
    pub fn new(listener: TcpListener) -> Self {
        Self { listener, open: Vec::new() }
    }

    /// Waits until there is room for one more connection, and closes an idle one if that makes room.
    async fn make_room(&mut self) {
        loop {
            self.open.retain(|state| state.strong_count() > 0);
            if self.open.len() < MAX_CONNECTIONS {
                return;
            }
            let connections = self.open.iter().filter_map(Weak::upgrade).map(Activity);
            let idle = connections.filter(Activity::is_idle);
            let Some(longest) = idle.min_by_key(|activity| activity.state().last_used) else {
                tokio::time::sleep(POLL).await;
                continue;
            };
            longest.close();
            drop(longest);
            tokio::task::yield_now().await;
        }
    }
}

impl Listener for LimitedListener {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        let (stream, address) = Listener::accept(&mut self.listener).await;
        self.make_room().await;
        // Without this, the end of a reply can wait for the client's delayed acknowledgement.
        let _ = stream.set_nodelay(true);
        let state = State { last_used: Instant::now(), is_working: false, is_closed: false, task: None };
        let state = Arc::new(Mutex::new(state));
        self.open.push(Arc::downgrade(&state));
        (Connection { stream, activity: Activity(state) }, address)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

struct State {
    /// When the connection was accepted, or last made progress with a reply. Incoming bytes do not count, so a request
    /// that never ends cannot keep its place.
    last_used: Instant,
    is_working: bool,
    is_closed: bool,
    /// The task that serves the connection.
    task: Option<Waker>,
}

/// What one connection is doing. The listener, the connection and its requests share it.
#[derive(Clone)]
pub struct Activity(Arc<Mutex<State>>);

impl Activity {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_idle(&self) -> bool {
        let state = self.state();
        !state.is_working && !state.is_closed && state.last_used.elapsed() >= MIN_IDLE
    }

    /// Says whether the server is at work for this connection, which keeps it from being closed.
    pub fn set_working(&self, is_working: bool) {
        let mut state = self.state();
        state.is_working = is_working;
        state.last_used = Instant::now();
    }

    /// Makes the connection's next read or write fail, which ends its task.
    fn close(&self) {
        let mut state = self.state();
        state.is_closed = true;
        if let Some(task) = state.task.take() {
            task.wake();
        }
    }

    /// Fails if the connection has been closed, and otherwise notes the task that [`close`](Self::close) must wake.
    fn check(&self, context: &Context<'_>) -> io::Result<()> {
        let mut state = self.state();
        state.task = Some(context.waker().clone());
        if state.is_closed { Err(io::ErrorKind::ConnectionAborted.into()) } else { Ok(()) }
    }
}

impl Connected<IncomingStream<'_, LimitedListener>> for Activity {
    fn connect_info(incoming: IncomingStream<'_, LimitedListener>) -> Self {
        incoming.io().activity.clone()
    }
}

/// A middleware that keeps a request's connection from being closed until the reply begins.
pub async fn keep_open(ConnectInfo(activity): ConnectInfo<Activity>, request: Request, next: Next) -> Response {
    activity.set_working(true);
    let response = next.run(request).await;
    activity.set_working(false);
    response
}

/// A socket that the listener can close.
pub struct Connection {
    stream: TcpStream,
    activity: Activity,
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.activity.check(context)?;
        Pin::new(&mut self.stream).poll_read(context, out)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[io::IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.activity.check(context)?;
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        if written.is_ready() {
            self.activity.state().last_used = Instant::now();
        }
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
