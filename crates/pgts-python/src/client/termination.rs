//! Lets the clients send their queues when SIGTERM ends the process, which is how a container is
//! stopped and how a `multiprocessing.Pool` ends its workers.
//!
//! A handler in Python would run only once the process is back in the interpreter, so one that
//! hangs in a library could no longer be ended. Here the handler wakes a thread that needs no GIL.

#![expect(unsafe_code, reason = "a signal handler has no safe interface")]

use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use libc::{SIG_DFL, SIGTERM, c_int};
use pgts_client::{Client, process_id};

/// How long the clients may wait for the server.
const GRACE: Duration = Duration::from_secs(2);

/// The last process that was asked for its handler.
static ASKED: AtomicU32 = AtomicU32::new(0);

/// The process whose thread waits, and the pipe that wakes it.
static WAITING: AtomicU32 = AtomicU32::new(0);
static PIPE: AtomicI32 = AtomicI32::new(-1);

/// Locked only under the GIL or in a process that is ending, so a fork never copies it locked.
fn clients() -> MutexGuard<'static, Vec<Weak<Client>>> {
    static ALL: Mutex<Vec<Weak<Client>>> = Mutex::new(Vec::new());
    ALL.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn include(client: &Arc<Client>) {
    let mut all = clients();
    all.retain(|known| known.strong_count() > 0);
    all.push(Arc::downgrade(client));
}

/// Sets the handler on a process's first call, if it has none of its own.
pub fn prepare() -> io::Result<()> {
    let process = process_id();
    if ASKED.load(SeqCst) == process {
        return Ok(());
    }
    ASKED.store(process, SeqCst);
    let handler = on_signal as extern "C" fn(c_int) as libc::sighandler_t;
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    let present = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGTERM, std::ptr::null(), &raw mut action);
        action.sa_sigaction
    };
    if ![SIG_DFL, handler].contains(&present) {
        return Ok(());
    }
    let (mut reader, writer) = io::pipe()?;
    let thread = std::thread::Builder::new().name("pgts-sigterm".into());
    thread.spawn(move || {
        if reader.read_exact(&mut [0]).is_ok() {
            save_all();
            terminate();
        }
    })?;
    PIPE.store(writer.into_raw_fd(), SeqCst);
    WAITING.store(process, SeqCst);
    // SAFETY: the handler makes only calls that POSIX allows in one.
    unsafe { libc::signal(SIGTERM, handler) };
    Ok(())
}

fn save_all() {
    let (all, start) = (clients().clone(), Instant::now());
    for client in all.iter().filter_map(Weak::upgrade) {
        client.save(GRACE.saturating_sub(start.elapsed()));
        // Dropping the last reference would close the client, which may take longer.
        std::mem::forget(client);
    }
}

/// A child inherits the handler, but not the thread.
extern "C" fn on_signal(_: c_int) {
    // SAFETY: the buffer holds the one byte that is written.
    let wake = || unsafe { libc::write(PIPE.load(SeqCst), [0u8].as_ptr().cast(), 1) };
    if WAITING.load(SeqCst) != std::process::id() || wake() != 1 {
        terminate();
    }
}

/// Ends the process as the signal would have.
fn terminate() {
    // SAFETY: neither call touches memory.
    unsafe {
        libc::signal(SIGTERM, SIG_DFL);
        libc::kill(libc::getpid(), SIGTERM);
    }
}
