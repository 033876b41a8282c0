//! Telling a child of `fork` from its parent.

use std::cell::RefCell;

/// As [`std::process::id`], with a system call only on a thread's first use and after a fork.
pub fn process_id() -> u32 {
    thread_local! {
        static KNOWN: RefCell<(forkguard::Guard, u32)> =
            RefCell::new((forkguard::new(), std::process::id()));
    }
    KNOWN.with_borrow_mut(|(guard, id)| {
        if guard.detected_fork() {
            *id = std::process::id();
        }
        *id
    })
}
