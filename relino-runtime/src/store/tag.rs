//! The index from tags to jobs.

use relino_core::id::JobId;
use relino_core::job::Options;

use crate::db::{Query, Rows, Session};
use crate::error::Result;

pub type Tag = (String, JobId);

pub fn of(options: &Options, job: JobId) -> impl Iterator<Item = Tag> {
    options.tags.iter().map(move |tag| (tag.clone(), job))
}

pub async fn insert(session: &mut Session<'_>, tags: Vec<Tag>) -> Result<()> {
    if tags.is_empty() {
        return Ok(());
    }
    let insert = format!(
        "INSERT INTO {{tag}} (tag, job) SELECT r.tag, r.job FROM {{rows}} WHERE true {}",
        session.dialect().if_absent("tag", "job")
    );
    session.execute(&Query::new(insert).rows(rows(&tags))).await.map(drop)
}

pub async fn delete(session: &mut Session<'_>, tags: Vec<Tag>) -> Result<()> {
    if tags.is_empty() {
        return Ok(());
    }
    let delete = session.dialect().delete("tag", &[("tag", "tag"), ("job", "job")], "true");
    session.execute(&Query::new(delete).rows(rows(&tags))).await.map(drop)
}

fn rows(tags: &[Tag]) -> Rows<'_, Tag> {
    Rows::of(tags).text("tag", |(tag, _)| tag).id("job", |(_, id)| *id)
}
