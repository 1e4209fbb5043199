//! `#[tx]`: a handler's own writes and its checkpoint in one transaction.

use std::any::{Any, type_name};
use std::mem::DropGuard;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use futures_util::future::BoxFuture;
use relino_core::commit::Commit;
use relino_core::conclude::Outcome;
use relino_core::fault::{Cause, Fault};
use relino_core::replay;
use sqlx::SqlStr;

use super::call::checkpoint;
use super::entry::{Output, Run};
use super::flow::Stop;
use super::job::Context;
use super::pass::{Pass, progress};
use super::step::check_output;
use crate::client::transaction::{HOLDS_THE_WRITER, Transaction, check_writer_is_free};
use crate::db::{Class, DEADLINE, Role, Session, within};
use crate::error::Error;
use crate::store::commit::{self, Applied};

/// The type behind a `#[tx]` parameter.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the connection of a database that relino is built for",
    label = "use `&mut PgConnection`, `&mut MySqlConnection` or `&mut SqliteConnection` from sqlx 0.9",
    note = "turn on relino's feature `postgres`, `mysql` or `sqlite`, and check the version of your sqlx"
)]
pub trait TxConnection: sqlx::Connection + Transaction + Any {}

impl<C: sqlx::Connection + Transaction + Any> TxConnection for C {}

/// Calls `handler` in a transaction, in which its success is also stored. The glue for `#[tx]` is:
///
/// ```text
/// transact::<PgConnection>(ctx, |tx, _| Box::pin(async move { output(handler(ctx, tx, …).await) })).await
/// ```
///
/// The closure's second parameter only tells the compiler that `'a` outlasts the connection's loan.
pub async fn transact<'a, C: TxConnection>(
    ctx: &Context,
    handler: impl for<'c> FnOnce(&'c mut C, &'c &'a ()) -> Run<'c> + Send,
) -> Result<Output, Fault> {
    check_writer_is_free().map_err(Fault::invalid)?;
    let (pass, db) = (&*ctx.pass, &*ctx.pass.store().db);
    let dialect = db.schema.dialect;

    // Being unable to begin is no fault of the job's, and uses none of its retries.
    let mut link = or_abandon(pass, db.retry(None, || db.for_handler()).await).await;
    let connection: &mut dyn Any = link.connection();
    let Some(connection) = connection.downcast_mut::<C>() else {
        let (theirs, ours) = (type_name::<C>(), dialect.name());
        let hint = if cfg!(feature = "testing") { "; a test kit is always on SQLite" } else { "" };
        return Err(Fault::invalid(format_args!(
            "`#[tx]` asks for a `{theirs}`, but relino is on {ours}{hint}"
        )));
    };
    let mut busy = db.busy();
    let mut tx = loop {
        let begin = SqlStr::from_static(dialect.begin_for_handler());
        match within(Some(DEADLINE), connection.begin_with(begin)).await {
            Ok(tx) => break tx,
            Err(error) => or_abandon(pass, busy.tolerate(error)).await,
        }
    };
    let began = Instant::now();
    // MySQL ends a transaction at a deadlock, and later statements begin another. If the handler
    // swallows that error, the savepoint is gone, and so nothing is committed.
    or_abandon(
        pass,
        Session::own(tx.connection(), &db.schema, Role::Handler)
            .script("SAVEPOINT relino_tx")
            .await,
    )
    .await;

    or_abandon(pass, within(Some(DEADLINE), tx.connection().allow_commits(false)).await).await;
    let is_strict = pass.host.has_strict_snapshots.load(Relaxed);
    pass.snapshots.fetch_add(is_strict.into(), Relaxed);
    let _snapshot =
        DropGuard::new(pass, |pass| _ = pass.snapshots.fetch_sub(is_strict.into(), Relaxed));
    let work = handler(&mut tx, &&());
    let result = match dialect.has_one_writer() {
        true => holding_the_writer(pass, work).await,
        false => work.await,
    };
    or_abandon(pass, within(Some(DEADLINE), tx.connection().allow_commits(true)).await).await;
    let output = match check_output(pass, result) {
        Ok(output) => output,
        Err(fault) => {
            if within(Some(DEADLINE), tx.rollback()).await.is_ok() {
                link.release(began);
            }
            return Err(fault);
        }
    };

    let commit = success(ctx, &output).await?;
    let mut session = Session::own(tx.connection(), &db.schema, Role::Handler);
    session
        .script(&["RELEASE SAVEPOINT relino_tx;", dialect.after_handler()].concat())
        .await
        .map_err(|error| {
            let message = format!(
                "the transaction had ended or failed when the handler returned `Ok`: {error}"
            );
            Fault::new(Cause::Error, message)
        })?;
    let mut applied = match apply(session, &commit).await {
        Err(error) if is_blameless(pass, &error, is_strict) => or_abandon(pass, Err(error)).await,
        result => result.map_err(|error| Fault::of(&error))?,
    };
    let receipt = applied.receipts.pop().flatten();
    if receipt.is_none() {
        or_abandon::<()>(pass, Err(Error::NotFound(pass.job.id))).await;
    }

    // If a timeout dropped the commit halfway, its outcome would be unknown.
    let unsure = DropGuard::new(pass, |pass| pass.stop(Stop::Abandoned));
    match within(Some(DEADLINE), tx.commit()).await {
        Err(error) if db.classify(&error) == Class::Unavailable => {
            or_abandon(pass, Err(error)).await
        }
        result => {
            DropGuard::dismiss(unsure);
            result.map_err(|error| Fault::of(&error))?;
        }
    }
    link.release(began);
    pass.store().shared.announce(&[&commit], &applied);
    pass.remember(&commit);
    pass.heed(receipt, progress(&commit));
    match &ctx.scope {
        Some(scope) => scope.is_committed.store(true, Relaxed),
        None => pass.stop(Stop::Settled),
    }
    Ok(output)
}

/// Whether relino's own statements failed for a reason that a plain replay gets past. A stale snapshot
/// is one only if the pass's own check-ins may have caused it, and from then on they hold still.
fn is_blameless(pass: &Pass, error: &Error, was_strict: bool) -> bool {
    let db = &pass.store().db;
    if error.reported().is_some_and(|error| db.schema.dialect.is_stale(error)) {
        pass.host.has_strict_snapshots.store(true, Relaxed);
        return !was_strict;
    }
    db.classify(error) != Class::Permanent
}

fn apply<'a>(
    mut session: Session<'a>,
    commit: &'a Commit,
) -> BoxFuture<'a, Result<Applied, Error>> {
    Box::pin(async move { commit::apply(&mut session, &[commit]).await })
}

/// No heartbeat can land while the handler runs, so it must end well within a lease.
async fn holding_the_writer(pass: &Pass, work: Run<'_>) -> Result<Output, Fault> {
    let limit = pass.host.lease / 3;
    tokio::time::timeout(limit, HOLDS_THE_WRITER.scope((), work)).await.unwrap_or_else(|_| {
        let mut fault = Fault::timeout(limit);
        fault
            .messages
            .push("on SQLite a `#[tx]` handler may run for a third of the lease".to_owned());
        Err(fault)
    })
}

/// The commit that stores the success of the step, or else of the job.
async fn success(ctx: &Context, output: &Output) -> Result<Commit, Fault> {
    let pass = &ctx.pass;
    let Some(scope) = &ctx.scope else {
        let mut commit = pass.conclude(Outcome::Returned(output.0.clone()));
        // With effects, even empty ones, a refusal is reported.
        commit.effects();
        return Ok(commit);
    };
    let mut record = scope.record.clone();
    replay::succeed(scope.spec, &mut record, &output.0);
    let mut commit = checkpoint(pass, pass.steps().await?, record);
    pass.add_state(&mut commit);
    Ok(commit)
}

/// After an error, gives the job back. Its next pass reads what has been stored.
async fn or_abandon<T>(pass: &Pass, result: Result<T, Error>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => {
            tracing::debug!(%error, "a `#[tx]` handler is given up, and will be replayed");
            pass.stop(Stop::Abandoned);
            std::future::pending().await
        }
    }
}
