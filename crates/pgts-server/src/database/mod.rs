//! SQLite and PostgreSQL behind one blocking interface, so that each statement is written once.

mod dialect;
mod driver;
mod migrations;
mod postgres;
mod sqlite;
mod value;

use std::time::Duration;

use parking_lot::FairMutex;

use self::dialect::Dialect;
pub use self::dialect::{Bulk, Sql};
pub(crate) use self::dialect::{bulk, locking};
pub use self::driver::Connection;
pub use self::value::{Cells, FromCells, Json, Param, from_json, to_json};
pub(crate) use self::value::{params, row};
use crate::error::{Error, Result};

const CONNECTIONS: u32 = 12;
const WAIT_FOR_CONNECTION: Duration = Duration::from_secs(2);

enum Source {
    Sqlite(sqlite::Source),
    Postgres(Box<postgres::Source>),
}

impl r2d2::ManageConnection for Source {
    type Connection = Box<Connection>;
    type Error = Error;

    fn connect(&self) -> Result<Box<Connection>> {
        match self {
            Self::Sqlite(source) => source.connect(),
            Self::Postgres(source) => source.connect(),
        }
    }

    fn is_valid(&self, connection: &mut Box<Connection>) -> Result<()> {
        connection.script("")
    }

    fn has_broken(&self, connection: &mut Box<Connection>) -> bool {
        std::thread::panicking() || connection.is_broken()
    }
}

pub struct Database {
    pool: r2d2::Pool<Source>,
    /// SQLite has one writer. Its own way to wait is to sleep and retry, which is slow and unfair.
    sqlite_turn: Option<FairMutex<()>>,
}

impl Database {
    /// Connects, and brings the schema up to date.
    pub fn open(url: &str) -> Result<Self> {
        let source = match url.split_once("://") {
            Some(("sqlite", path)) => Source::Sqlite(sqlite::Source::new(path)?),
            Some(("postgres" | "postgresql", address)) => {
                Source::Postgres(postgres::Source::new(address)?.into())
            }
            _ => {
                return Err(Error::Invalid(
                    "the database must be sqlite://FILE or postgres://USER@HOST/NAME".into(),
                ));
            }
        };
        // The pool would retry, and bury the cause.
        r2d2::ManageConnection::connect(&source)?;
        let database = Self {
            sqlite_turn: matches!(source, Source::Sqlite(_)).then(FairMutex::default),
            pool: r2d2::Pool::builder()
                .max_size(CONNECTIONS)
                .min_idle(Some(0))
                .connection_timeout(WAIT_FOR_CONNECTION)
                .error_handler(Box::new(r2d2::NopErrorHandler))
                .build_unchecked(source),
        };
        database.write(|db| migrations::apply(db, database.dialect()))?;
        Ok(database)
    }

    fn dialect(&self) -> Dialect {
        if self.is_shared() {
            Dialect::Postgres
        } else {
            Dialect::Sqlite
        }
    }

    /// Whether other replicas may be using it.
    pub fn is_shared(&self) -> bool {
        self.sqlite_turn.is_none()
    }

    /// Each statement stands alone.
    pub fn read<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        work(&mut **self.pool.get().map_err(Error::system)?)
    }

    /// One transaction, which is on disk when this returns `Ok`.
    pub fn write<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let _turn = self.sqlite_turn.as_ref().map(FairMutex::lock);
        self.transaction(|db| db.begin(), work)
    }

    /// Reads the database as of one moment, and keeps no writer waiting.
    pub fn snapshot<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        self.transaction(|db| db.begin_snapshot(), work)
    }

    fn transaction<T>(
        &self,
        begin: fn(&mut Connection) -> Result<()>,
        work: impl FnOnce(&mut Connection) -> Result<T>,
    ) -> Result<T> {
        self.read(|db| {
            begin(db)?;
            let outcome = work(db).and_then(|value| db.end("COMMIT").map(|()| value));
            // If this fails too, the driver counts as broken and the pool drops it.
            outcome.inspect_err(|_| drop(db.end("ROLLBACK")))
        })
    }

    /// Copies SQLite's write-ahead log into its file, and keeps no writer waiting.
    pub fn drain(&self) -> Result<()> {
        self.read(|db| db.script("PRAGMA wal_checkpoint(PASSIVE)"))
    }

    /// Leaves everything in SQLite's one file, fit to be copied.
    pub fn settle(&self) -> Result<()> {
        let Some(turn) = &self.sqlite_turn else {
            return Ok(());
        };
        let _turn = turn.lock();
        self.read(|db| db.script("PRAGMA wal_checkpoint(TRUNCATE)"))
    }
}
