use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::runtime::Runtime;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::dialect::{Bulk, Sql};
use super::driver::{Connection, Driver};
use super::value::{Cell, Param};
use super::{address, encryption};
use crate::error::{Error, Result, ensure};
use crate::time::Micros;

/// The first two end the session of a frozen replica, and so free its locks. Every statement is
/// written for an index, which a plan made while a table was still empty would not use.
const SETUP: &str = "
    SET idle_in_transaction_session_timeout = '3s';
    SET tcp_user_timeout = '5s';
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET enable_hashjoin = off;
    SET enable_mergejoin = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';";

const CONNECTING: Duration = Duration::from_secs(5);
const ANSWERING: Duration = Duration::from_secs(30);

pub struct Source {
    config: Config,
    /// The ways to connect, in the order in which they are tried.
    modes: &'static [SslMode],
    tls: MakeRustlsConnect,
}

impl Source {
    pub fn new(address: &str) -> Result<Self> {
        let mut keywords = address::keywords(address, |name| std::env::var(name).ok())?;
        let (modes, tls) = encryption::take_from(&mut keywords)?;
        let config = address::spelt(&keywords)
            .parse()
            .map_err(|cause| address::invalid(explained(&cause)))?;
        Ok(Self {
            config,
            modes,
            tls: MakeRustlsConnect::new(tls),
        })
    }

    pub fn connect(&self) -> Result<Box<Connection>> {
        let mut connection = self.connect_by(self.modes[0]);
        for mode in &self.modes[1..] {
            connection = connection.or_else(|first| self.connect_by(*mode).map_err(|_| first));
        }
        let mut connection = connection?;
        let encoding: String =
            connection.one("SELECT current_setting('server_encoding')", Vec::new())?;
        ensure!(
            encoding == "UTF8",
            Invalid,
            "the database's encoding is {encoding}, which cannot hold all text; make one with CREATE DATABASE ... ENCODING 'UTF8' TEMPLATE template0"
        );
        Ok(connection)
    }

    fn connect_by(&self, mode: SslMode) -> Result<Box<Connection>> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let mut waiter = Waiter {
            runtime: Some(runtime.map_err(Error::system)?),
            timed_out: false,
        };
        let mut config = self.config.clone();
        let client = waiter.wait(CONNECTING, async {
            let client = config
                .ssl_mode(mode)
                .connect(self.tls.clone())
                .await
                .map(spawned)?;
            client.batch_execute(SETUP).await.map(|()| client)
        })?;
        Ok(Box::new(Postgres {
            client,
            waiter,
            statements: HashMap::new(),
        }))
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
    fn wait<T>(
        &mut self,
        limit: Duration,
        work: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let runtime = self.runtime.as_ref().filter(|_| !self.timed_out);
        let outcome = runtime.and_then(|runtime| {
            runtime.block_on(async { tokio::time::timeout(limit, work).await.ok() })
        });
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
    statements: HashMap<&'static str, Statement>,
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
        let statement = self
            .waiter
            .wait(ANSWERING, self.client.prepare_typed(sql, &types))?;
        self.statements.insert(sql, statement.clone());
        Ok(statement)
    }

    fn fetch(
        &mut self,
        sql: Sql,
        values: Vec<(&(dyn ToSql + Sync), Type)>,
    ) -> Result<Vec<Vec<Cell>>> {
        let (values, types): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        let statement = self.prepare(sql.postgres, types.into_iter())?;
        self.waiter.wait(ANSWERING, async {
            self.client
                .query(&statement, &values)
                .await?
                .iter()
                .map(cells)
                .collect()
        })
    }
}

impl Driver for Postgres {
    fn execute_each(&mut self, sql: &'static str, each: &[Vec<Param>]) -> Result<Vec<u64>> {
        let Some(first) = each.first() else {
            return Ok(Vec::new());
        };
        let statement = self.prepare(sql, first.iter().map(|param| typed(param).1))?;
        // The driver sends each when it is first polled, so all of them share one round trip.
        let runs = each.iter().map(|params| {
            self.client
                .execute_raw(&statement, params.iter().map(|param| typed(param).0))
        });
        self.waiter.wait(ANSWERING, try_join_all(runs))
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
        self.waiter.wait(ANSWERING, self.client.batch_execute(sql))
    }

    fn now(&mut self) -> Result<Micros> {
        let sql = "SELECT CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS BIGINT)";
        (self as &mut Connection).one(sql, Vec::new())
    }

    fn is_broken(&self) -> bool {
        self.waiter.timed_out || self.client.is_closed()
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

fn cells(row: &Row) -> Result<Vec<Cell>, tokio_postgres::Error> {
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
