//! Whether a connection is doing anything.

use std::io::{IoSlice, Result};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// How long a new connection may take to send a request's headers.
const FIRST_REQUEST: Duration = Duration::from_secs(10);

/// Longer than the minute for which load balancers commonly reuse an idle connection.
const KEEP_ALIVE: Duration = Duration::from_secs(75);

/// Either limit, while there is no room for another connection.
const CROWDED: Duration = Duration::from_secs(2);

/// Bytes that come in are no sign of life, or a trickle of headers could hold a place for good.
#[derive(Clone)]
pub struct Activity(Arc<Mutex<Signs>>);

struct Signs {
    latest: Instant,
    is_answering: bool,
    has_answered: bool,
}

impl Activity {
    pub fn start() -> Self {
        Self(Arc::new(Mutex::new(Signs {
            latest: Instant::now(),
            is_answering: false,
            has_answered: false,
        })))
    }

    pub async fn answering<T>(self, answer: impl Future<Output = T>) -> T {
        self.0.lock().is_answering = true;
        let answer = answer.await;
        *self.0.lock() = Signs {
            latest: Instant::now(),
            is_answering: false,
            has_answered: true,
        };
        answer
    }

    pub fn is_silent(&self, is_crowded: bool) -> bool {
        let signs = self.0.lock();
        let limit = match (is_crowded, signs.has_answered) {
            (true, _) => CROWDED,
            (false, true) => KEEP_ALIVE,
            (false, false) => FIRST_REQUEST,
        };
        !signs.is_answering && signs.latest.elapsed() > limit
    }

    fn wrote(&self, outcome: Poll<Result<usize>>) -> Poll<Result<usize>> {
        if outcome.is_ready() {
            self.0.lock().latest = Instant::now();
        }
        outcome
    }
}

/// A socket whose writes count as activity, so that a long download goes on while it is being read.
pub struct Watched(pub TcpStream, pub Activity);

impl AsyncRead for Watched {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<Result<()>> {
        Pin::new(&mut self.0).poll_read(task, buffer)
    }
}

impl AsyncWrite for Watched {
    fn poll_write(self: Pin<&mut Self>, task: &mut Context, bytes: &[u8]) -> Poll<Result<usize>> {
        let Self(socket, activity) = self.get_mut();
        activity.wrote(Pin::new(socket).poll_write(task, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        task: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<Result<usize>> {
        let Self(socket, activity) = self.get_mut();
        activity.wrote(Pin::new(socket).poll_write_vectored(task, parts))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<Result<()>> {
        Pin::new(&mut self.0).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context) -> Poll<Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(task)
    }
}
