//! SQL with named holes, and the values that fill them.

use std::borrow::Cow;

use relino_core::id::JobId;
use uuid::Uuid;

/// One statement. In its text, `{name}` stands for the first of these that fits: a value bound
/// under that name, `{now}`, or the table of that name in the namespace.
pub struct Query<'a> {
    pub(super) text: Cow<'static, str>,
    pub(super) binds: Vec<(&'static str, Value<'a>)>,
}

impl<'a> Query<'a> {
    pub fn new(text: impl Into<Cow<'static, str>>) -> Self {
        Self { text: text.into(), binds: Vec::new() }
    }

    pub fn bind(mut self, name: &'static str, value: impl Into<Value<'a>>) -> Self {
        self.binds.push((name, value.into()));
        self
    }

    /// Fills `{rows}`, which reads as a table named `r`.
    pub fn rows<T>(self, rows: Rows<'a, T>) -> Self {
        self.bind("rows", Value::Rows(rows.columns))
    }

    /// Like [`Query::rows`], but of many rows it sends a number that all share once, and a text that
    /// none has not at all. Each choice of those is a statement to prepare, so few rows are left be.
    pub fn folded_rows<T>(mut self, mut rows: Rows<'a, T>) -> Self {
        let mut shared = String::new();
        if rows.items.len() >= 64 {
            rows.columns.retain(|Column { name, cells }| {
                shared += &match cells {
                    Cells::Text(cells) if cells.iter().all(Option::is_none) => {
                        format!(", NULL AS {name}")
                    }
                    Cells::Int(cells)
                        if let Some(first) = cells[0]
                            && cells.iter().all(|cell| *cell == Some(first)) =>
                    {
                        self.binds.push((name, Value::Int(first)));
                        format!(", {{{name}}} AS {name}")
                    }
                    _ => return true,
                };
                false
            });
        }
        if !shared.is_empty() {
            self.text = self
                .text
                .replace("{rows}", &format!("(SELECT r.*{shared} FROM {{rows}}) r"))
                .into();
        }
        self.rows(rows)
    }
}

/// What fills a hole.
pub enum Value<'a> {
    Int(i64),
    Text(&'a str),
    Id(Uuid),
    Rows(Vec<Column<'a>>),
}

impl From<i64> for Value<'_> {
    fn from(int: i64) -> Self {
        Self::Int(int)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl From<JobId> for Value<'_> {
    fn from(id: JobId) -> Self {
        Self::Id(id.into())
    }
}

/// One column of a table that is sent with a statement.
pub struct Column<'a> {
    pub name: &'static str,
    pub cells: Cells<'a>,
}

pub enum Cells<'a> {
    Int(Vec<Option<i64>>),
    Text(Vec<Option<Cow<'a, str>>>),
    Id(Vec<Uuid>),
}

/// A table made from `items`, one row each. However many there are, the statement's text is the
/// same, so it is prepared once.
pub struct Rows<'a, T> {
    items: &'a [T],
    columns: Vec<Column<'a>>,
}

impl<'a> Rows<'a, JobId> {
    /// A table with the one column `id`.
    pub fn ids(ids: &'a [JobId]) -> Self {
        Self::of(ids).id("id", |id| *id)
    }
}

impl<'a> Rows<'a, String> {
    /// A table with the one column `name`.
    pub fn names(names: &'a [String]) -> Self {
        Self::of(names).text("name", |name| name)
    }
}

impl<'a, T> Rows<'a, T> {
    pub fn of(items: &'a [T]) -> Self {
        Self { items, columns: Vec::new() }
    }

    pub fn id<V: Into<Uuid>>(self, name: &'static str, cell: impl Fn(&'a T) -> V) -> Self {
        let cells = self.items.iter().map(|item| cell(item).into()).collect();
        self.with(name, Cells::Id(cells))
    }

    pub fn int<V: Into<Option<i64>>>(self, name: &'static str, cell: impl Fn(&'a T) -> V) -> Self {
        let cells = self.items.iter().map(|item| cell(item).into()).collect();
        self.with(name, Cells::Int(cells))
    }

    pub fn text<V: Into<Cow<'a, str>>>(
        self,
        name: &'static str,
        cell: impl Fn(&'a T) -> V,
    ) -> Self {
        self.optional_text(name, |item| Some(cell(item)))
    }

    pub fn optional_text<V: Into<Cow<'a, str>>>(
        self,
        name: &'static str,
        cell: impl Fn(&'a T) -> Option<V>,
    ) -> Self {
        let cells = self.items.iter().map(|item| cell(item).map(Into::into)).collect();
        self.with(name, Cells::Text(cells))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(super) fn columns(&self) -> Vec<&'static str> {
        self.columns.iter().map(|column| column.name).collect()
    }

    fn with(mut self, name: &'static str, cells: Cells<'a>) -> Self {
        self.columns.push(Column { name, cells });
        self
    }
}

/// The most bytes of rows in one statement, but for its last row. MariaDB takes 16 MiB.
pub const MAX_STATEMENT_BYTES: usize = 2 << 20;

/// Splits `items` into runs that each fit in one statement.
pub fn chunks<T>(items: &[T], weight: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    let mut bytes = 0;
    items.split_inclusive(move |item| {
        bytes += weight(item);
        let is_full = bytes >= MAX_STATEMENT_BYTES;
        if is_full {
            bytes = 0;
        }
        is_full
    })
}

/// The rows of `columns` as a JSON array of arrays, with ids in hex, for databases without arrays.
#[cfg(any(feature = "sqlite", feature = "mysql"))]
pub fn to_json(columns: &[Column<'_>]) -> String {
    use serde::{Serialize, Serializer};

    struct Cell<'a>(&'a Cells<'a>, usize);
    struct Line<'a>(&'a [Column<'a>], usize);

    impl Serialize for Cell<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            match self.0 {
                Cells::Int(cells) => cells[self.1].serialize(serializer),
                Cells::Text(cells) => cells[self.1].serialize(serializer),
                Cells::Id(cells) => cells[self.1].simple().serialize(serializer),
            }
        }
    }

    impl Serialize for Line<'_> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(self.0.iter().map(|column| Cell(&column.cells, self.1)))
        }
    }

    let len = columns.first().map_or(0, |column| match &column.cells {
        Cells::Int(cells) => cells.len(),
        Cells::Text(cells) => cells.len(),
        Cells::Id(cells) => cells.len(),
    });
    relino_core::json::own(&(0..len).map(|row| Line(columns, row)).collect::<Vec<_>>())
}
