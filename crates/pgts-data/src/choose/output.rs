//! The table that a campaign gives.

use std::sync::Arc;

use arrow_array::builder::{Float64Builder, ListBuilder, StringBuilder};
use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, UInt32Array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::Options;
use super::terms::{Columns, Terms};
use crate::Result;
use crate::table::{Reader, Row};
use crate::text::quoted;

/// Its columns: the id, what was chosen, and those that are copied.
pub(super) struct Layout {
    pub schema: SchemaRef,
    id: Option<Copied>,
    kept: Vec<Copied>,
    lists_slots: bool,
    lists_eligible: bool,
    version: i64,
}

struct Copied {
    column: usize,
    kind: DataType,
}

impl Layout {
    pub(super) fn new(
        reader: &Reader,
        columns: &Columns,
        options: &Options,
        version: u64,
    ) -> Result<Self> {
        let copied = |column: usize, is_numeric: bool| Copied {
            column,
            kind: match reader.data_type(column) {
                Some(kind) => kind.clone(),
                None if is_numeric => DataType::Float64,
                None => DataType::Utf8,
            },
        };
        let id = columns.id.map(|column| copied(column, false));
        let key = id.as_ref().map_or(DataType::Int64, |id| id.kind.clone());
        let mut fields = vec![
            Field::new("id", key, true),
            Field::new("arm", DataType::Utf8, true),
            Field::new("propensity", DataType::Float64, true),
            Field::new("model_version", DataType::Int64, true),
        ];
        if options.k.is_some() {
            fields.push(Field::new("slot", DataType::Int64, true));
            fields.push(Field::new("conditional", DataType::Float64, true));
        }
        if columns.has_eligibility() {
            let item = Field::new_list_field(DataType::Utf8, true);
            fields.push(Field::new_list("eligible", item, true));
        }
        let context = columns.context.columns();
        let mut wanted: Vec<_> = context.filter(|_| options.keep_context).collect();
        for name in &options.keep {
            wanted.extend(reader.columns(name)?);
        }
        let mut kept = Vec::<Copied>::new();
        for column in wanted {
            let name = &reader.names()[column];
            if kept.iter().any(|earlier| earlier.column == column) {
                continue;
            }
            if fields.iter().any(|field| field.name() == name) {
                let name = quoted(name);
                let cause = format!("column {name} cannot be kept: the output has its own");
                return Err(reader.error(cause));
            }
            let copy = copied(column, columns.context.is_numeric(column));
            fields.push(Field::new(name, copy.kind.clone(), true));
            kept.push(copy);
        }
        Ok(Self {
            schema: Schema::new(fields).into(),
            id,
            kept,
            lists_slots: options.k.is_some(),
            lists_eligible: columns.has_eligibility(),
            version: version as i64,
        })
    }

    fn copied(&self) -> impl Iterator<Item = &Copied> {
        self.id.iter().chain(&self.kept)
    }

    pub(super) fn columns(&self) -> impl Iterator<Item = usize> {
        self.copied().map(|copied| copied.column)
    }

    /// An empty batch for one chunk's rows.
    pub(super) fn start(&self, chunk: &Reader) -> Result<Batch<'_>> {
        let cells = |&Copied { column, ref kind }: &Copied| match chunk.data_type(column) {
            Some(own) if own == kind => Ok(Cells::Typed(None, Vec::new())),
            None if *kind == DataType::Float64 => Ok(Cells::Numbers(Float64Builder::new())),
            None if *kind == DataType::Utf8 => Ok(Cells::Texts(StringBuilder::new())),
            _ => Err(chunk.error(format!(
                "column {} does not have the type that it has in the first part ({kind})",
                quoted(&chunk.names()[column])
            ))),
        };
        Ok(Batch {
            layout: self,
            numbers: Vec::new(),
            arms: StringBuilder::new(),
            propensities: Float64Builder::new(),
            slots: Vec::new(),
            eligible: ListBuilder::new(StringBuilder::new()),
            copies: self.copied().map(cells).collect::<Result<_>>()?,
        })
    }
}

enum Cells {
    /// The chunk's array, and the positions to take from it.
    Typed(Option<ArrayRef>, Vec<u32>),
    Numbers(Float64Builder),
    Texts(StringBuilder),
}

pub(super) struct Batch<'a> {
    layout: &'a Layout,
    numbers: Vec<i64>,
    arms: StringBuilder,
    propensities: Float64Builder,
    /// Each row's slot, and its arm's probability given the slots above.
    slots: Vec<(i64, f64)>,
    eligible: ListBuilder<StringBuilder>,
    copies: Vec<Cells>,
}

impl Batch<'_> {
    pub(super) fn push(
        &mut self,
        row: Row<'_>,
        number: u64,
        terms: &Terms<'_>,
        (arm, propensity): (usize, f64),
        (slot, conditional): (usize, f64),
    ) {
        let arms = terms.request().arms();
        self.numbers.push(number as i64);
        self.arms.append_value(arms[arm].id());
        self.propensities.append_value(propensity);
        self.slots.extend(
            self.layout
                .lists_slots
                .then_some((slot as i64, conditional)),
        );
        if self.layout.lists_eligible {
            let eligible = (0..arms.len()).filter(|&arm| terms.allows(arm));
            self.eligible
                .append_value(eligible.map(|arm| Some(arms[arm].id())));
        }
        for (cells, column) in self.copies.iter_mut().zip(self.layout.columns()) {
            match cells {
                Cells::Typed(source, positions) => {
                    let (array, at) = row.array(column).expect("the column is typed and in use");
                    source.get_or_insert_with(|| array.clone());
                    positions.push(at as u32);
                }
                Cells::Numbers(numbers) => numbers.append_option(row.as_number(column)),
                Cells::Texts(texts) => {
                    texts.append_option(Some(row.text(column)).filter(|text| !text.is_empty()))
                }
            }
        }
    }

    pub(super) fn finish(mut self) -> RecordBatch {
        let (layout, rows) = (self.layout, self.numbers.len());
        if rows == 0 {
            return RecordBatch::new_empty(layout.schema.clone());
        }
        let mut copies = self.copies.into_iter().map(|cells| match cells {
            Cells::Typed(source, positions) => {
                let source = source.expect("there is a row");
                arrow_select::take::take(&source, &UInt32Array::from(positions), None)
                    .expect("the positions are the array's own")
            }
            Cells::Numbers(mut numbers) => Arc::new(numbers.finish()) as ArrayRef,
            Cells::Texts(mut texts) => Arc::new(texts.finish()),
        });
        let id = layout.id.as_ref().and_then(|_| copies.next());
        let mut columns: Vec<ArrayRef> = vec![
            id.unwrap_or_else(|| Arc::new(Int64Array::from(self.numbers))),
            Arc::new(self.arms.finish()),
            Arc::new(self.propensities.finish()),
            Arc::new(Int64Array::from_value(layout.version, rows)),
        ];
        if layout.lists_slots {
            let (slots, conditionals): (Vec<_>, Vec<_>) = self.slots.into_iter().unzip();
            columns.push(Arc::new(Int64Array::from(slots)));
            columns.push(Arc::new(Float64Array::from(conditionals)));
        }
        if layout.lists_eligible {
            columns.push(Arc::new(self.eligible.finish()));
        }
        columns.extend(copies);
        RecordBatch::try_new(layout.schema.clone(), columns).expect("the columns fit the schema")
    }
}
