//! Finds the separator, the header and the decimal mark from the start of a text.

use std::collections::BTreeMap;

use super::cell::{Decimal, has_decimal_comma, trimmed};

/// Commas come last: they also turn up inside the cells of files that have another separator.
const SEPARATORS: [u8; 4] = *b"\t;,|";
const SAMPLE_ROWS: usize = 200;

pub(super) struct Dialect {
    pub separator: u8,
    pub decimal: Decimal,
    /// How many rows with content stand above the header.
    pub preamble: usize,
}

impl Dialect {
    pub(super) fn of(sample: &[u8]) -> Self {
        let (separator, rows) = SEPARATORS
            .into_iter()
            .rev()
            .map(|separator| (separator, split(sample, separator)))
            .max_by_key(|(_, rows)| (usual_width(rows).1, usual_width(rows).0 > 1))
            .unwrap_or_default();
        let width = usual_width(&rows).0;
        let separator = if width > 1 { separator } else { b',' };
        let commas = separator != b',' && rows.iter().flatten().any(|cell| has_decimal_comma(cell));
        Self {
            separator,
            decimal: if commas {
                Decimal::Comma
            } else {
                Decimal::Point
            },
            preamble: preamble(&rows, width),
        }
    }
}

pub(super) fn parser(separator: u8) -> csv::ReaderBuilder {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(1 << 16);
    builder
}

fn split(sample: &[u8], separator: u8) -> Vec<Vec<String>> {
    let cell = |bytes| trimmed(&String::from_utf8_lossy(bytes)).to_owned();
    let records: Vec<_> = parser(separator)
        .from_reader(sample)
        .into_byte_records()
        .flatten()
        .take(SAMPLE_ROWS)
        .collect();
    records
        .iter()
        .map(|record| record.iter().map(cell).collect::<Vec<_>>())
        .filter(|row| row.iter().any(|cell| !cell.is_empty()))
        .collect()
}

/// The commonest number of cells above one, and how many rows have it.
fn usual_width(rows: &[Vec<String>]) -> (usize, usize) {
    let mut counts = BTreeMap::from([(1, 0)]);
    for row in rows.iter().filter(|row| row.len() > 1) {
        *counts.entry(row.len()).or_default() += 1;
    }
    counts
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .unwrap_or_default()
}

/// Counts the titles, comments and export details above the header.
fn preamble(rows: &[Vec<String>], width: usize) -> usize {
    let is_remark = |row: &Vec<String>| {
        let is_alone = row[1..].iter().all(String::is_empty);
        if row[0].starts_with('#') {
            is_alone || row.len() != width
        } else {
            is_alone && width > 1
        }
    };
    let remarks = rows.iter().position(|row| !is_remark(row)).unwrap_or(0);
    // Narrow rows are details if a row of names follows them. If not, the table is ragged.
    let details = rows[remarks..]
        .iter()
        .take_while(|row| row.len() < width)
        .count();
    let is_name = |cell: &String| !cell.is_empty() && Decimal::Point.parse(cell).is_none();
    match rows.get(remarks + details) {
        Some(row) if row.iter().all(is_name) => remarks + details,
        _ => remarks,
    }
}
