//! The pass of a job with `shards` or `route = "broadcast"`. It spawns the parts and joins them.

use std::time::Duration;

use relino_core::job::Options;
use relino_core::lane::Lane;
use relino_core::new_job::{Due, NewJob};
use relino_core::record::Record;
use relino_core::route::{Route, Shard};
use serde_json::value::RawValue;

use crate::context::{self, Context, Interrupt, Pass, Run};
use crate::error::Result;

pub fn run(ctx: &Context) -> Run<'_> {
    Box::pin(async { super::finish(&ctx.pass, split(ctx).await).await })
}

/// Gives the output of each part.
async fn split(ctx: &Context) -> Result<Vec<Box<RawValue>>, Interrupt> {
    ctx.pass.change_state(|state| state.is_split = true);
    let spawn = context::spawn(ctx, "parts", None, parts(&ctx.pass)).await?;
    let results = context::join(ctx.clone(), spawn.decode()?).await?;
    let output = |result: Result<Record, _>| Ok(result.map_err(Interrupt::Error)?.decode()?);
    results.into_iter().map(output).collect()
}

async fn parts(pass: &Pass) -> Result<Vec<NewJob>> {
    let (spec, lane) = (pass.code.entry.spec, Lane::parse(&pass.job.lane));
    let mut nodes = vec![None; spec.shards as usize];
    if spec.route == Route::Broadcast {
        let members = pass.store().members(Duration::ZERO, None).await?;
        let able = members.candidates(lane.name, lane.queue);
        // This node may have been declared lost just now, and be the only one.
        nodes =
            if able.is_empty() { nodes } else { able.iter().map(|node| Some(node.id)).collect() };
    }
    let count = nodes.len() as u32;
    let part = |(node, index)| {
        let shard = Some(Shard { index, count });
        let options =
            Options { shard, key: None, position: None, schedule: None, ..pass.options.clone() };
        let part =
            NewJob::stored(Lane { node, ..lane }.encode().into(), pass.job.args.clone(), options);
        NewJob { due: Due::At(pass.scheduled_at()), ..part }
    };
    Ok(nodes.into_iter().zip(0..).map(part).collect())
}
