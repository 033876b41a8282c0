use std::fs::{File, TryLockError};
use std::path::PathBuf;

use rusqlite::types::Assign;
use rusqlite::{CachedStatement, ToSql};

use super::dialect::{Bulk, Sql};
use super::driver::{Connection, Driver};
use super::value::{Cell, Param};
use crate::error::{Error, Result, ensure};
use crate::time::{self, Micros};

/// FULL syncs the write-ahead log at each commit, so a power cut loses nothing either.
/// The writer copies that log into the file only at 64 MiB, when `Database::drain` has done most.
/// What is deleted is overwritten, so that an erased visitor is not left in a free page.
const SETUP: &str = "
    PRAGMA page_size = 8192;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA cache_size = -8000;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 8192;
    PRAGMA journal_size_limit = 83886080;";

pub struct Source {
    path: PathBuf,
    /// While this is locked no other server has the file, so this one can learn at once.
    _lock: File,
}

impl Source {
    pub fn new(name: &str) -> Result<Self> {
        ensure!(
            !["", ":memory:"].contains(&name),
            Invalid,
            "sqlite:// must be followed by the name of a file"
        );
        let cannot = |cause| Error::Invalid(format!("cannot open {name}: {cause}"));
        let path = std::path::absolute(name).map_err(cannot)?;
        let path = path.canonicalize().unwrap_or(path);
        ensure!(
            !path.is_dir(),
            Invalid,
            "cannot open {name}: it is a folder"
        );
        let mut lock_path = path.clone().into_os_string();
        lock_path.push("-lock");
        let lock = File::create(lock_path).map_err(cannot)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::Error(cause)) => Err(cannot(cause)),
            Err(TryLockError::WouldBlock) => Err(Error::Conflict(format!(
                "another server is using {name}; replicas need PostgreSQL"
            ))),
        }
    }

    pub fn connect(&self) -> Result<Box<Connection>> {
        let connection = rusqlite::Connection::open(&self.path)
            .and_then(|connection| connection.execute_batch(SETUP).map(|()| connection));
        let connection = connection.map_err(|cause| {
            Error::system(format_args!("cannot open {}: {cause}", self.path.display()))
        })?;
        connection.set_prepared_statement_cache_capacity(128);
        Ok(Box::new(Sqlite(connection)))
    }
}

struct Sqlite(rusqlite::Connection);

/// To SQLite `$2` is a name, and its place is where it first appears.
struct Prepared<'a> {
    statement: CachedStatement<'a>,
    /// For each place, the index of its value.
    order: Vec<usize>,
}

impl<'a> Prepared<'a> {
    fn new(connection: &'a rusqlite::Connection, sql: Sql) -> Result<Self> {
        let statement = connection
            .prepare_cached(sql.sqlite)
            .map_err(Error::database)?;
        let index = |place| {
            let number = statement
                .parameter_name(place)
                .and_then(|name| name[1..].parse::<usize>().ok());
            number.expect("parameters are numbered") - 1
        };
        let order = (1..=statement.parameter_count()).map(index).collect();
        Ok(Self { statement, order })
    }

    fn bind<'v>(&mut self, value: impl Fn(usize) -> Param<'v>) -> rusqlite::Result<()> {
        (1usize..)
            .zip(&self.order)
            .try_for_each(|(place, index)| self.statement.raw_bind_parameter(place, value(*index)))
    }

    fn fetch(&mut self, found: &mut Vec<Vec<Cell>>) -> rusqlite::Result<()> {
        let width = self.statement.column_count();
        let mut rows = self.statement.raw_query();
        while let Some(row) = rows.next()? {
            found.push(
                (0..width)
                    .map(|column| row.get(column).map(cell))
                    .collect::<Result<_, _>>()?,
            );
        }
        Ok(())
    }
}

impl Driver for Sqlite {
    fn execute_each(&mut self, sql: &'static str, each: &[Vec<Param>]) -> Result<Vec<u64>> {
        if each.is_empty() {
            return Ok(Vec::new());
        }
        let mut prepared = Prepared::new(&self.0, sql.into())?;
        let run = |params: &Vec<Param>| {
            prepared.bind(|index| params[index])?;
            prepared.statement.raw_execute().map(|count| count as u64)
        };
        each.iter()
            .map(run)
            .collect::<Result<_, _>>()
            .map_err(Error::database)
    }

    fn query(&mut self, sql: Sql, params: &[Param]) -> Result<Vec<Vec<Cell>>> {
        let (mut prepared, mut found) = (Prepared::new(&self.0, sql)?, Vec::new());
        prepared
            .bind(|index| params[index])
            .and_then(|()| prepared.fetch(&mut found))
            .map_err(Error::database)?;
        Ok(found)
    }

    fn query_bulk(
        &mut self,
        sql: Bulk,
        bandit: i64,
        rows: &[Vec<Param>],
    ) -> Result<Vec<Vec<Cell>>> {
        let (mut prepared, mut found) = (Prepared::new(&self.0, sql.0)?, Vec::new());
        for row in rows {
            let value = |index: usize| {
                index
                    .checked_sub(1)
                    .map_or(bandit.into(), |index| row[index])
            };
            prepared
                .bind(value)
                .and_then(|()| prepared.fetch(&mut found))
                .map_err(Error::database)?;
        }
        Ok(found)
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.0.execute_batch(sql).map_err(Error::database)
    }

    fn begin(&mut self) -> Result<()> {
        self.script("BEGIN IMMEDIATE")
    }

    fn begin_snapshot(&mut self) -> Result<()> {
        self.script("BEGIN")
    }

    fn now(&mut self) -> Result<Micros> {
        Ok(time::now())
    }

    fn is_broken(&self) -> bool {
        !self.0.is_autocommit()
    }
}

fn cell(value: rusqlite::types::Value) -> Cell {
    use rusqlite::types::Value;
    match value {
        Value::Null => Cell::Null,
        Value::Integer(value) => Cell::Integer(value),
        Value::Real(value) => Cell::Real(value),
        Value::Text(value) => Cell::Text(value),
        Value::Blob(value) => Cell::Bytes(value),
    }
}

impl ToSql for Param<'_> {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Integer(value) => value.to_sql(target),
            Self::Real(value) => value.to_sql(target),
            Self::Boolean(value) => value.to_sql(target),
            Self::Text(value) => value.to_sql(target),
            Self::Bytes(value) => value.to_sql(target),
        }
    }
}
