//! Tidies the gates of limits.

use relino_core::gate::{Gate, Kind};
use relino_core::id::JobId;

use super::gate::Gates;
use super::line::{self, Traffic};
use super::live::Live;
use super::query;
use crate::db::Session;
use crate::error::Result;

/// Reads the gates of limits that come after `after`. Gives those that need [`mend_gates`], and
/// where to go on from.
pub async fn inspect_gates(
    session: &mut Session<'_>,
    after: &str,
) -> Result<(Vec<String>, Option<String>)> {
    // In the order of names, only the gates of permits and rates lie between these.
    let (first, last) = (Kind::Permits.prefix(), Kind::Rota.prefix());
    let mut gates = Gates::page(session, after.max(first), last, 1000).await?;
    let now = gates.now;
    drop_gone_holders(session, &mut gates).await?;
    let next = gates.iter_mut().next_back().map(|(name, _)| name.clone());
    let is_amiss = |gate: &Gate| gate.is_idle(now) || (gate.has_line && gate.room() > 0);
    let amiss = gates.iter_mut().filter(|(_, gate)| is_amiss(gate)).map(|(name, _)| name.clone());
    Ok((amiss.collect(), next))
}

/// Deletes idle gates, and moves the lines behind jobs whose rows were deleted by hand. Gives
/// whether any job may have become claimable.
pub async fn mend_gates(session: &mut Session<'_>, names: Vec<String>) -> Result<bool> {
    let mut gates = Gates::lock(session, names).await?;
    drop_gone_holders(session, &mut gates).await?;
    let stalled = gates.iter_mut().filter(|(_, gate)| gate.has_line).map(|(name, _)| name.clone());
    let traffic = Traffic { stalled: stalled.collect(), ..Traffic::default() };
    gates.prune(session).await?;
    let mut live = Live::default();
    line::settle(session, &mut live, traffic).await?;
    live.write(session).await
}

async fn drop_gone_holders(session: &mut Session<'_>, gates: &mut Gates) -> Result<()> {
    let holders: Vec<_> = gates.iter_mut().flat_map(|(_, gate)| gate.holders.clone()).collect();
    let found = query::find(session, &holders).await?;
    let is_live = |id: &JobId| found.get(id).is_some_and(|job| !job.status.has_ended());
    gates.iter_mut().for_each(|(_, gate)| gate.holders.retain(is_live));
    Ok(())
}
