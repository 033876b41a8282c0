//! A PostgreSQL address, read as libpq reads it: the URL first, and then the `PG*` variables.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};

const VARIABLES: [(&str, &str); 15] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

/// libpq's keywords, with their values.
pub type Keywords = BTreeMap<String, String>;

pub fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the database's address is not valid: {cause}"))
}

/// `address` is what follows `postgres://`.
pub fn keywords(address: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Keywords> {
    let mut found = Keywords::new();
    let mut set = |keyword: &str, value: &str| {
        let value = percent_decode_str(value).decode_utf8().map_err(invalid)?;
        if !value.trim_matches(',').is_empty() {
            found.insert(keyword.into(), value.into());
        }
        Result::<_>::Ok(())
    };
    let (credentials, rest) = match address.split_once('@') {
        Some((credentials, rest)) if !is_in_query(credentials) => (credentials, rest),
        _ => ("", address),
    };
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, name) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(host_and_port).unzip();
    set("user", user)?;
    set("password", password)?;
    set("host", &hosts.join(","))?;
    set("port", &ports.join(","))?;
    set("dbname", name)?;
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (keyword, value) = pair
            .split_once('=')
            .ok_or_else(|| invalid("an option has no `=`"))?;
        set(keyword, value)?;
    }
    for (keyword, name) in VARIABLES {
        if let Some(value) = variable(name).filter(|value| !value.is_empty()) {
            found.entry(keyword.into()).or_insert(value);
        }
    }
    if !found.contains_key("host") && !found.contains_key("hostaddr") {
        // libpq's folder of sockets is chosen when it is built, and these are the usual ones.
        found.insert("host".into(), "/var/run/postgresql,/tmp".into());
    }
    found
        .entry("application_name".into())
        .or_insert("pgts".into());
    Ok(found)
}

/// Whether an `@` after this text belongs to an option's value, and not to the user's name.
fn is_in_query(before: &str) -> bool {
    before.split_once('?').is_some_and(|(head, tail)| {
        tail.contains('=') && (head.contains('/') || !head.contains(':'))
    })
}

fn host_and_port(server: &str) -> (&str, &str) {
    match server
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
    {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}

/// In the form that the driver reads.
pub fn spelt(keywords: &Keywords) -> String {
    let quoted = |(keyword, value): (&String, &String)| {
        format!(
            "{keyword}='{}' ",
            value.replace('\\', "\\\\").replace('\'', "\\'")
        )
    };
    keywords.iter().map(quoted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(address: &str) -> String {
        let variable = |name: &str| {
            ["PGHOST", "PGUSER"]
                .contains(&name)
                .then(|| name.to_lowercase())
        };
        let mut found = keywords(address, variable).unwrap();
        found.remove("application_name");
        spelt(&found)
    }

    #[test]
    fn the_address_wins_over_the_variables() {
        assert_eq!(read(""), "host='pghost' user='pguser' ");
        assert_eq!(
            read("me:p%40ss'@[::1]:5,other/shop?sslmode=verify-ca"),
            "dbname='shop' host='::1,other' password='p@ss\\'' port='5,' sslmode='verify-ca' user='me' "
        );
        assert_eq!(
            read("/shop?host=%2Ftmp&user=a@b"),
            "dbname='shop' host='/tmp' user='a@b' "
        );
        assert_eq!(
            read("db/shop?user=a@b"),
            "dbname='shop' host='db' user='a@b' "
        );
    }
}
