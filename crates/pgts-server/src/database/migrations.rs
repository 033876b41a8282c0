//! The schema's versions. What a released file does never changes: a change is a new file.

use super::dialect::Dialect;
use super::driver::Connection;
use super::value::params;
use crate::error::{Result, ensure};

fn migrations(dialect: Dialect) -> [String; 3] {
    let clustered = dialect.clustered();
    [
        format!(
            include_str!("../../migrations/1.sql"),
            clustered = clustered
        ),
        format!(
            include_str!("../../migrations/2.sql"),
            clustered = clustered
        ),
        include_str!("../../migrations/3.sql").replace("{clustered}", clustered),
    ]
}

/// Runs inside one transaction, so an upgrade happens whole or not at all. A current schema is
/// only read, so that a role without the right to change it can start.
pub fn apply(db: &mut Connection, dialect: Dialect) -> Result<()> {
    let has_versions = match dialect {
        Dialect::Postgres => {
            // Replicas that start together take turns. The key spells "pgts".
            db.script("SELECT pg_advisory_xact_lock(1885828211)")?;
            "SELECT EXISTS (SELECT 1 FROM pg_tables WHERE tablename = 'pgts_schema' AND schemaname = ANY (current_schemas(FALSE)))"
        }
        Dialect::Sqlite => "SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'pgts_schema')",
    };
    if !db.one::<bool>(has_versions, params![])? {
        db.script("CREATE TABLE pgts_schema (version BIGINT PRIMARY KEY)")?;
    }
    let found: i64 = db.one(
        "SELECT COALESCE(MAX(version), 0) FROM pgts_schema",
        params![],
    )?;
    let all = migrations(dialect);
    let known = all.len() as i64;
    ensure!(
        found <= known,
        Invalid,
        "the database has schema version {found}, but this pgts knows only up to {known}; use a newer pgts"
    );
    for (version, sql) in (1..).zip(all).filter(|(version, _)| *version > found) {
        db.script(&sql)?;
        db.execute("INSERT INTO pgts_schema VALUES ($1)", params![version])?;
    }
    Ok(())
}
