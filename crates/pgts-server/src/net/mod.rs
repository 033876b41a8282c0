//! Sockets: taking connections, encrypting them and closing those that have gone silent.

mod activity;
mod connections;
mod tls;

pub use connections::serve;
pub use tls::Certificate;
