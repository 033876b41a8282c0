//! Where the two databases need different SQL. Every other statement is common to both.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    /// What keeps a table's rows in the order of its key.
    pub fn clustered(self) -> &'static str {
        match self {
            Self::Sqlite => "WITHOUT ROWID",
            Self::Postgres => "",
        }
    }
}

/// A statement in each dialect.
#[derive(Clone, Copy)]
pub struct Sql {
    pub sqlite: &'static str,
    pub postgres: &'static str,
}

impl From<&'static str> for Sql {
    fn from(common: &'static str) -> Self {
        Self {
            sqlite: common,
            postgres: common,
        }
    }
}

/// A query that locks its rows. SQLite's one writer already holds the whole file.
macro_rules! locking {
    ($query:literal) => {
        $crate::database::Sql {
            sqlite: $query,
            postgres: concat!($query, " FOR UPDATE"),
        }
    };
}
pub(crate) use locking;

/// A statement about many rows of one bandit, which is `$1`. SQLite runs it once for each row.
/// PostgreSQL runs it once with an array for each column, which spares it most of its work.
#[derive(Clone, Copy)]
pub struct Bulk(pub Sql);

macro_rules! bulk {
    (insert $table:literal values $values:literal $(, $rest:literal)?) => {
        $crate::database::Bulk($crate::database::Sql {
            sqlite: concat!("INSERT INTO ", $table, " VALUES ($1, ", $values, ") " $(, $rest)?),
            postgres: concat!("INSERT INTO ", $table, " SELECT $1, * FROM unnest(", $values, ") " $(, $rest)?),
        })
    };
    // A query for each row of three keys, which go after its three pieces.
    (each $first:literal, $second:literal, $third:literal) => {
        $crate::database::Bulk($crate::database::Sql {
            sqlite: concat!($first, "$2", $second, "$3", $third, "$4"),
            postgres: concat!(
                "SELECT found.* FROM unnest($2, $3, $4) AS k (a, b, c), LATERAL (",
                $first, "k.a", $second, "k.b", $third, "k.c) found"
            ),
        })
    };
    ($statement:literal in keys) => {
        $crate::database::Bulk($crate::database::Sql {
            sqlite: concat!($statement, " = $2"),
            postgres: concat!($statement, " = ANY ($2)"),
        })
    };
}
pub(crate) use bulk;
