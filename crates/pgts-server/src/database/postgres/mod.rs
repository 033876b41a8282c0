//! One connection to PostgreSQL, either direct or through a pooler.

mod address;
mod certificates;
mod encryption;
mod hosts;
mod pooler;

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::{join3, try_join_all};
use tokio::runtime::Runtime;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Row, Statement};

use self::hosts::Hosts;
use super::dialect::{Bulk, Sql};
use super::driver::{Connection, Driver};
use super::value::{Cell, Param};
use crate::error::{Error, Result, ensure};
use crate::time::Micros;

/// Our settings, for the session or, with "TRUE", for one transaction.
///
/// The first two end the session of a frozen replica, and so free its locks. Every statement is
/// written for an index, which a plan made while a table was still empty would not use.
macro_rules! settings {
    ($is_local:literal) => {
        concat!(
            "SELECT set_config(name, value, ", $is_local, ") FROM (VALUES
                ('idle_in_transaction_session_timeout', '3s'),
                ('tcp_user_timeout', '5s'),
                ('enable_seqscan', 'off'),
                ('enable_bitmapscan', 'off'),
                ('enable_hashjoin', 'off'),
                ('enable_mergejoin', 'off'),
                ('jit', 'off'),
                ('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'))
            ) AS settings (name, value)"
        )
    };
}

const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
const BEGIN_POOLED: &str = concat!("BEGIN ISOLATION LEVEL READ COMMITTED;", settings!("TRUE"));
const SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ";
const SNAPSHOT_POOLED: &str = concat!("BEGIN ISOLATION LEVEL REPEATABLE READ;", settings!("TRUE"));

const ANSWERING: Duration = Duration::from_secs(30);

type Answer<T> = Result<T, tokio_postgres::Error>;

pub struct Source(Hosts);

impl Source {
    pub fn new(address: &str) -> Result<Self> {
        let keywords = address::keywords(address, |name| std::env::var(name).ok())?;
        Hosts::new(keywords).map(Self)
    }

    pub fn connect(&self) -> Result<Box<Connection>> {
        let mut waiter = Waiter::new()?;
        let client = waiter.runtime().block_on(self.0.connect())?;
        let is_pooled = waiter.wait(pooler::is_between(&client))?;
        if !is_pooled {
            waiter.wait(client.batch_execute(settings!("FALSE")))?;
        }
        let mut connection: Box<Connection> = Box::new(Postgres {
            client,
            waiter,
            is_pooled,
            is_in_transaction: false,
            statements: HashMap::new(),
        });
        let encoding: String =
            connection.one("SELECT current_setting('server_encoding')", Vec::new())?;
        ensure!(
            encoding == "UTF8",
            Invalid,
            "the database's encoding is {encoding}, which cannot hold all text; make one with CREATE DATABASE ... ENCODING 'UTF8' TEMPLATE template0"
        );
        Ok(connection)
    }
}

fn spawned((client, connection): (Client, impl Future<Output: Send> + Send + 'static)) -> Client {
    tokio::spawn(connection);
    client
}

/// The driver's own message is only the kind of error.
fn explained(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(error), _) => error.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

/// Runs one connection's futures on the calling thread.
struct Waiter {
    runtime: Option<Runtime>,
    timed_out: bool,
}

impl Waiter {
    fn new() -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        Ok(Self {
            runtime: Some(runtime.map_err(Error::system)?),
            timed_out: false,
        })
    }

    fn runtime(&self) -> &Runtime {
        self.runtime.as_ref().expect("only `drop` takes it")
    }

    fn wait<T>(&mut self, work: impl Future<Output = Answer<T>>) -> Result<T> {
        let timed = async { tokio::time::timeout(ANSWERING, work).await.ok() };
        let outcome = match self.timed_out {
            true => None,
            false => self.runtime().block_on(timed),
        };
        self.timed_out = outcome.is_none();
        let outcome = outcome.ok_or_else(|| Error::database("it does not answer"))?;
        outcome.map_err(|cause| Error::database(explained(&cause)))
    }
}

impl Drop for Waiter {
    // A plain drop would panic on one of the HTTP runtime's threads.
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

struct Postgres {
    client: Client,
    waiter: Waiter,
    /// A pooler may lend the session to another program after any transaction, so nothing may
    /// outlast one: no setting, and no prepared statement.
    is_pooled: bool,
    is_in_transaction: bool,
    statements: HashMap<&'static str, Statement>,
}

/// Runs `work` with our settings in force. If it needs a transaction of its own for that, the
/// three parts share one round trip.
async fn with_settings<T>(
    client: &Client,
    is_in_transaction: bool,
    work: impl Future<Output = Answer<T>>,
) -> Answer<T> {
    if is_in_transaction {
        return work.await;
    }
    let [begin, commit] = [BEGIN_POOLED, "COMMIT"].map(|sql| client.batch_execute(sql));
    let (begun, outcome, committed) = join3(begin, work, commit).await;
    begun
        .and(outcome)
        .and_then(|value| committed.map(|()| value))
}

impl Postgres {
    fn prepare(
        &mut self,
        sql: &'static str,
        types: impl Iterator<Item = Type>,
    ) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let types: Vec<Type> = types.collect();
        let statement = self.waiter.wait(self.client.prepare_typed(sql, &types))?;
        self.statements.insert(sql, statement.clone());
        Ok(statement)
    }

    fn fetch(
        &mut self,
        sql: Sql,
        values: Vec<(&(dyn ToSql + Sync), Type)>,
    ) -> Result<Vec<Vec<Cell>>> {
        let rows = if self.is_pooled {
            let query = self.client.query_typed(sql.postgres, &values);
            self.waiter
                .wait(with_settings(&self.client, self.is_in_transaction, query))?
        } else {
            let (values, types): (Vec<_>, Vec<_>) = values.into_iter().unzip();
            let statement = self.prepare(sql.postgres, types.into_iter())?;
            self.waiter.wait(self.client.query(&statement, &values))?
        };
        let rows = rows.iter().map(cells).collect::<Answer<_>>();
        rows.map_err(|cause| Error::database(explained(&cause)))
    }
}

impl Driver for Postgres {
    // The driver sends each run when it is first polled, so all of them share one round trip.
    fn execute_each(&mut self, sql: &'static str, each: &[Vec<Param>]) -> Result<Vec<u64>> {
        let Some(first) = each.first() else {
            return Ok(Vec::new());
        };
        if self.is_pooled {
            let client = &self.client;
            let runs = each.iter().map(|params| async move {
                let values: Vec<_> = params.iter().map(typed).collect();
                client.execute_typed(sql, &values).await
            });
            return self.waiter.wait(with_settings(
                client,
                self.is_in_transaction,
                try_join_all(runs),
            ));
        }
        let statement = self.prepare(sql, first.iter().map(|param| typed(param).1))?;
        let runs = each.iter().map(|params| {
            self.client
                .execute_raw(&statement, params.iter().map(|param| typed(param).0))
        });
        self.waiter.wait(try_join_all(runs))
    }

    fn query(&mut self, sql: Sql, params: &[Param]) -> Result<Vec<Vec<Cell>>> {
        self.fetch(sql, params.iter().map(typed).collect())
    }

    fn query_bulk(
        &mut self,
        sql: Bulk,
        bandit: i64,
        rows: &[Vec<Param>],
    ) -> Result<Vec<Vec<Cell>>> {
        let column = |index: usize| rows.iter().map(|row| row[index]).collect::<Vec<_>>();
        let columns: Vec<_> = (0..rows[0].len()).map(column).collect();
        let arrays = columns
            .iter()
            .map(|column| (column as _, array_type(&column[0])));
        self.fetch(
            sql.0,
            [(&bandit as _, Type::INT8)]
                .into_iter()
                .chain(arrays)
                .collect(),
        )
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        self.waiter.wait(self.client.batch_execute(sql))
    }

    fn begin(&mut self) -> Result<()> {
        self.is_in_transaction = true;
        self.script(if self.is_pooled { BEGIN_POOLED } else { BEGIN })
    }

    fn begin_snapshot(&mut self) -> Result<()> {
        self.is_in_transaction = true;
        self.script(if self.is_pooled {
            SNAPSHOT_POOLED
        } else {
            SNAPSHOT
        })
    }

    fn end(&mut self, sql: &str) -> Result<()> {
        self.script(sql)?;
        self.is_in_transaction = false;
        Ok(())
    }

    fn now(&mut self) -> Result<Micros> {
        let sql = "SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS BIGINT)";
        (self as &mut Connection).one(sql, Vec::new())
    }

    fn is_broken(&self) -> bool {
        self.waiter.timed_out || self.is_in_transaction || self.client.is_closed()
    }
}

fn typed<'a>(param: &'a Param) -> (&'a (dyn ToSql + Sync), Type) {
    match param {
        Param::Integer(value) => (value, Type::INT8),
        Param::Real(value) => (value, Type::FLOAT8),
        Param::Boolean(value) => (value, Type::BOOL),
        Param::Text(value) => (value, Type::TEXT),
        Param::Bytes(value) => (value, Type::BYTEA),
    }
}

fn array_type(param: &Param) -> Type {
    match param {
        Param::Integer(_) => Type::INT8_ARRAY,
        Param::Real(_) => Type::FLOAT8_ARRAY,
        Param::Boolean(_) => Type::BOOL_ARRAY,
        Param::Text(_) => Type::TEXT_ARRAY,
        Param::Bytes(_) => Type::BYTEA_ARRAY,
    }
}

impl ToSql for Param<'_> {
    fn to_sql(
        &self,
        kind: &Type,
        out: &mut bytes::BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        typed(self).0.to_sql_checked(kind, out)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

fn cells(row: &Row) -> Answer<Vec<Cell>> {
    let cell = |(index, column): (usize, &tokio_postgres::Column)| {
        let cell = match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<_>>(index)?.map(Cell::Integer),
            Type::BOOL => row
                .try_get::<_, Option<bool>>(index)?
                .map(|value| Cell::Integer(value.into())),
            Type::FLOAT8 => row.try_get::<_, Option<_>>(index)?.map(Cell::Real),
            Type::BYTEA => row.try_get::<_, Option<_>>(index)?.map(Cell::Bytes),
            _ => row.try_get::<_, Option<_>>(index)?.map(Cell::Text),
        };
        Ok(cell.unwrap_or(Cell::Null))
    };
    row.columns().iter().enumerate().map(cell).collect()
}
