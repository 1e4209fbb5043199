//! Reads lists that come a page at a time.

use anyhow::Result;
use clap::Args;
use relino::admin::{MAX_PAGE, Page};

use crate::console::{self, Console};

#[derive(Args)]
pub struct Paging {
    /// The most items to list, or `all`, which also searches to the end
    #[arg(long, short = 'n', default_value = "50", value_parser = limit)]
    limit: usize,
    /// Go on from where an earlier list stopped
    #[arg(long, value_name = "NEXT")]
    after: Option<String>,
}

fn limit(text: &str) -> Result<usize, String> {
    match text.trim().to_lowercase().as_str() {
        "all" => Ok(usize::MAX),
        text => {
            text.parse().ok().filter(|limit| *limit > 0).ok_or_else(|| {
                "write a whole number from 1, with no separators, or `all`".to_owned()
            })
        }
    }
}

impl Paging {
    pub const ALL: Self = Self { limit: usize::MAX, after: None };

    /// Joins as many pages as the limit takes.
    pub async fn read<T>(
        &self,
        read: impl AsyncFn(Option<&str>, usize) -> relino::Result<Page<T>>,
    ) -> Result<Page<T>> {
        let mut list = read(self.after.as_deref(), self.limit.min(MAX_PAGE)).await?;
        let mut spinner = None;
        while list.next.is_some()
            && list.items.len() < self.limit
            && (!list.is_partial || self.limit == usize::MAX)
        {
            let spinner = spinner.get_or_insert_with(|| console::spinner(""));
            spinner.set_message(format!("Found {}", list.items.len()));
            let left = self.limit - list.items.len();
            let mut page = read(list.next.as_deref(), left.min(MAX_PAGE)).await?;
            list.items.append(&mut page.items);
            (list.next, list.is_partial) = (page.next, page.is_partial);
        }
        Ok(list)
    }
}

/// Says how to see the rest of a list, or else `if_empty` if there is nothing in it.
pub fn explain<T>(page: &Page<T>, if_empty: &str, console: Console) {
    let more = if page.is_partial { "The search stopped early" } else { "There may be more" };
    match &page.next {
        Some(next) => console.hint(format!("{more}. Add `--after {next:?}` or `--limit all`.")),
        None if page.items.is_empty() => console.hint(if_empty),
        None => {}
    }
}
