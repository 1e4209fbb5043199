//! The index from tags to jobs.

use relino_core::id::JobId;
use relino_core::job::Options;

use crate::db::{IfTaken, Rows, Session};
use crate::error::Result;

pub type Tag = (String, JobId);

pub fn of(options: &Options, job: JobId) -> impl Iterator<Item = Tag> {
    options.tags.iter().map(move |tag| (tag.clone(), job))
}

pub async fn insert(session: &mut Session<'_>, tags: Vec<Tag>) -> Result<()> {
    session.insert("tag", rows(&tags), IfTaken::Skip).await.map(drop)
}

pub async fn delete(session: &mut Session<'_>, tags: Vec<Tag>) -> Result<()> {
    session.delete("tag", &[("tag", "tag"), ("job", "job")], rows(&tags)).await
}

fn rows(tags: &[Tag]) -> Rows<'_, Tag> {
    Rows::of(tags).text("tag", |(tag, _)| tag).id("job", |(_, id)| *id)
}
