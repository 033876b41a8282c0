//! One connection to either database.

use super::dialect::{Bulk, Sql};
use super::value::{Cell, FromCells, Param};
use crate::error::{Error, Result};
use crate::time::Micros;

pub trait Driver: Send {
    /// Runs a statement once for each list of values, in order, and counts the rows that each changed.
    fn execute_each(&mut self, sql: &'static str, each: &[Vec<Param>]) -> Result<Vec<u64>>;
    fn query(&mut self, sql: Sql, params: &[Param]) -> Result<Vec<Vec<Cell>>>;
    /// There is at least one row.
    fn query_bulk(&mut self, sql: Bulk, bandit: i64, rows: &[Vec<Param>])
    -> Result<Vec<Vec<Cell>>>;
    fn script(&mut self, sql: &str) -> Result<()>;
    /// Starts a transaction that writes.
    fn begin(&mut self) -> Result<()>;
    /// Starts one that only reads, and sees the database as of one moment.
    fn begin_snapshot(&mut self) -> Result<()>;
    /// Ends either, with `COMMIT` or `ROLLBACK`.
    fn end(&mut self, sql: &str) -> Result<()> {
        self.script(sql)
    }
    /// The database's clock, which all replicas share.
    fn now(&mut self) -> Result<Micros>;
    fn is_broken(&self) -> bool;
}

pub type Connection = dyn Driver;

fn typed<T: FromCells>(rows: Vec<Vec<Cell>>) -> Result<Vec<T>> {
    rows.into_iter()
        .map(|cells| T::take(&mut cells.into_iter().peekable()))
        .collect()
}

impl Connection {
    pub fn execute(&mut self, sql: &'static str, params: Vec<Param>) -> Result<u64> {
        Ok(self.execute_each(sql, &[params])?[0])
    }

    pub fn run(&mut self, sql: &'static str, params: Vec<Param>) -> Result<()> {
        self.execute(sql, params).map(drop)
    }

    pub fn all<T: FromCells>(&mut self, sql: impl Into<Sql>, params: Vec<Param>) -> Result<Vec<T>> {
        typed(self.query(sql.into(), &params)?)
    }

    pub fn first<T: FromCells>(
        &mut self,
        sql: impl Into<Sql>,
        params: Vec<Param>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params)?.into_iter().next())
    }

    pub fn one<T: FromCells>(&mut self, sql: impl Into<Sql>, params: Vec<Param>) -> Result<T> {
        self.first(sql, params)?
            .ok_or_else(|| Error::damaged("a row is missing"))
    }

    /// The rows that a bulk query finds, in any order.
    pub fn find<'a, T: FromCells>(
        &mut self,
        sql: Bulk,
        bandit: i64,
        rows: impl IntoIterator<Item = Vec<Param<'a>>>,
    ) -> Result<Vec<T>> {
        let rows: Vec<_> = rows.into_iter().collect();
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        typed(self.query_bulk(sql, bandit, &rows)?)
    }

    pub fn change<'a>(
        &mut self,
        sql: Bulk,
        bandit: i64,
        rows: impl IntoIterator<Item = Vec<Param<'a>>>,
    ) -> Result<()> {
        self.find::<()>(sql, bandit, rows).map(drop)
    }
}
