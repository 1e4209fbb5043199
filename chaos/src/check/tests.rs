//! Each rule is shown a small history that keeps it, and the same history with one thing wrong.

use relino::{Cause, JobId, Status};

use super::check;
use crate::history::Act::{Beat, Began, Ended, Erred, Got, Returned, Sleeps, Woke};
use crate::history::{Act, Answer, Ask, Entry, Event, Failed, Found, Kind, Micros};
use crate::workload::MEANT_TO_FAIL;

const SECOND: Micros = 1_000_000;

/// A history in the making. Job `n` has the ticket `n`, and pass `n` runs in process `n / 10`.
#[derive(Default)]
struct Story {
    entries: Vec<Entry>,
    now: Micros,
}

fn id(job: u64) -> JobId {
    format!("{job:032}").parse().unwrap()
}

fn ask(ticket: u64, kind: Kind) -> Ask {
    Ask { ticket, kind, ..Ask::default() }
}

fn failure(attempt: u32, step: Option<&str>, message: &str) -> Failed {
    Failed { attempt, cause: Cause::Error, step: step.map(Into::into), message: message.into() }
}

impl Story {
    fn note_by(&mut self, by: u64, event: Event) {
        let line = self.entries.len() + 1;
        self.entries.push(Entry { line, at: self.now, by: by as u32, event });
    }

    fn note(&mut self, event: Event) {
        self.note_by(0, event);
    }

    fn answer(&mut self, ask: Ask, answer: Answer) {
        let ticket = ask.ticket;
        self.note(Event::Asked(ask));
        self.note(Event::Answered { ticket, answer });
    }

    fn store(&mut self, ask: Ask) {
        let job = id(ask.ticket);
        self.answer(ask, Answer::Stored(job));
    }

    fn did(&mut self, job: u64, pass: u64, acts: impl IntoIterator<Item = Act>) {
        for act in acts {
            self.note_by(pass / 10, Event::Did { job: id(job), pass, act });
        }
    }

    fn enter(&mut self, job: u64, pass: u64, kind: Kind) {
        self.did(job, pass, [Act::Entered { kind, ticket: job, attempt: 1 }]);
    }

    fn step(&mut self, job: u64, pass: u64, step: &str) {
        self.did(job, pass, [Began(step.into()), Ended(step.into()), Got(step.into(), pass)]);
    }

    fn find(&mut self, job: u64, kind: Kind, status: Status, amend: impl FnOnce(&mut Found)) {
        let (job, ticket, failures) = (id(job), Some(job), Vec::new());
        let mut found = Found { job, kind, ticket, status, attempt: 1, output: None, failures };
        amend(&mut found);
        self.note(Event::Found(found));
    }

    fn succeed(&mut self, job: u64, pass: u64, kind: Kind) {
        self.did(job, pass, [Returned]);
        self.find(job, kind, Status::Succeeded, |found| found.output = Some(pass));
    }

    /// Stores a job, which succeeds on its first pass.
    fn run(&mut self, ask: Ask) {
        let (job, kind) = (ask.ticket, ask.kind);
        self.store(ask);
        self.enter(job, 10 + job, kind);
        self.succeed(job, 10 + job, kind);
    }

    fn tick(&mut self, job: u64, kind: Kind, second: Micros) {
        self.did(job, 10, [Act::Entered { kind, ticket: (second * SECOND) as u64, attempt: 1 }]);
    }

    fn post(&mut self, ticket: u64, item: &str, pass: u64) {
        self.note(Event::Posted { ticket, item: item.into(), pass });
    }
}

/// Tells the story twice. It must break no rule at all when it is told right, and `rule` when not.
#[track_caller]
fn catches(rule: &str, tell: impl Fn(&mut Story, bool)) {
    let [right, wrong] = [false, true].map(|is_wrong| {
        let mut story = Story::default();
        for process in 1..9 {
            let kinds = <Kind as clap::ValueEnum>::value_variants().to_vec();
            story.note_by(process, Event::Booted { hours_off: 0, knows: kinds });
        }
        tell(&mut story, is_wrong);
        check(&story.entries).violations.iter().map(ToString::to_string).collect::<Vec<_>>()
    });
    assert_eq!(right, [""; 0]);
    assert!(wrong.iter().any(|it| it.starts_with(&format!("violation of {rule}:"))), "{wrong:?}");
}

#[test]
fn a_lost_job_unless_its_enqueue_failed() {
    catches("promise 1", |story, is_wrong| {
        let answer = if is_wrong { Answer::Stored(id(1)) } else { Answer::Unknown("cut".into()) };
        story.answer(ask(1, Kind::Plain), answer);
    });
}

#[test]
fn a_job_of_a_transaction_that_did_not_commit() {
    for (answer, has_row) in [(|| Answer::RolledBack, true), (|| Answer::Unknown("".into()), false)]
        as [(fn() -> Answer, bool); 2]
    {
        catches("promise 1", |story, is_wrong| {
            let answer = if is_wrong { answer() } else { Answer::Stored(id(1)) };
            story.answer(Ask { has_order: true, ..ask(1, Kind::Plain) }, answer);
            story.enter(1, 10, Kind::Plain);
            story.succeed(1, 10, Kind::Plain);
            if has_row || !is_wrong {
                story.post(1, "order", 0);
            }
        });
    }
}

#[test]
fn a_former_owners_checkpoint() {
    catches("promise 2", |story, is_wrong| {
        story.store(ask(1, Kind::Steps));
        story.enter(1, 10, Kind::Steps);
        story.did(1, 10, [Began("left".into())]);
        story.enter(1, 20, Kind::Steps);
        story.did(1, 10, [Ended("left".into())]);
        story.did(1, 10, is_wrong.then(|| Got("left".into(), 10)));
        story.step(1, 20, "left");
        story.succeed(1, 20, Kind::Steps);
    });
}

#[test]
fn a_former_owners_output_unless_the_other_pass_was_frozen() {
    catches("promise 2", |story, is_wrong| {
        story.store(ask(1, Kind::Plain));
        story.enter(1, 10, Kind::Plain);
        if !is_wrong {
            story.note(Event::Told { process: 2, signal: "CONT".into() });
        }
        story.enter(1, 20, Kind::Plain);
        story.succeed(1, 10, Kind::Plain);
    });
}

#[test]
fn a_former_owner_that_goes_on() {
    for (act, allowed) in [(|| Beat, 9), (|| Began("left".into()), 1)] as [(fn() -> Act, usize); 2]
    {
        catches("promise 2", |story, is_wrong| {
            story.store(ask(1, Kind::Long));
            story.enter(1, 10, Kind::Long);
            story.enter(1, 20, Kind::Long);
            story.did(1, 10, std::iter::repeat_with(act).take(allowed + usize::from(is_wrong)));
            story.succeed(1, 20, Kind::Long);
        });
    }
}

fn keyed(ticket: u64, key: &str) -> Ask {
    Ask { key: Some(key.into()), ..ask(ticket, Kind::Keyed) }
}

#[test]
fn a_key_that_is_taken_before_it_lapses() {
    catches("promise 3", |story, is_wrong| {
        story.run(keyed(1, "e"));
        story.now += if is_wrong { 2 * SECOND } else { 3 * SECOND };
        story.run(keyed(2, "e"));
    });
}

#[test]
fn a_duplicate_of_another_key() {
    catches("promise 3", |story, is_wrong| {
        story.run(keyed(1, "e"));
        story.answer(keyed(2, if is_wrong { "E" } else { "e" }), Answer::Duplicate(id(1)));
    });
}

#[test]
fn a_duplicate_of_a_job_that_no_longer_has_the_key() {
    catches("promise 3", |story, is_wrong| {
        story.run(keyed(1, "e"));
        story.now += 3 * SECOND;
        story.run(keyed(2, "e"));
        story.now += 1;
        story.answer(keyed(3, "e"), Answer::Duplicate(id(if is_wrong { 1 } else { 2 })));
    });
}

#[test]
fn a_tick_that_is_repeated_or_left_out() {
    for wrong_second in [1, 3] {
        catches("promise 4", |story, is_wrong| {
            story.now = 5 * SECOND;
            for (job, second) in [(1, 1), (2, if is_wrong { wrong_second } else { 2 })] {
                story.tick(job, Kind::Cron, second);
                story.succeed(job, 10, Kind::Cron);
            }
        });
    }
}

#[test]
fn a_position_before_its_turn_unless_that_was_skipped() {
    catches("promise 5", |story, is_wrong| {
        story.run(Ask { group: 7, position: 1, ..ask(1, Kind::Placed) });
        if !is_wrong {
            story.note(Event::Skipping { group: 7, position: 2 });
        }
        story.run(Ask { group: 7, position: 3, ..ask(3, Kind::Placed) });
    });
}

#[test]
fn a_healthy_position_that_is_said_to_block() {
    catches("promise 5", |story, is_wrong| {
        story.store(Ask { group: 7, position: 1, fails: !is_wrong, ..ask(1, Kind::Placed) });
        story.enter(1, 10, Kind::Placed);
        story.note(Event::Skipping { group: 7, position: 1 });
        let error = failure(1, None, MEANT_TO_FAIL);
        story.find(1, Kind::Placed, Status::Failed, |found| found.failures.push(error));
    });
}

#[test]
fn an_early_start() {
    catches("promise 6", |story, is_wrong| {
        story.run(Ask { due: Some(if is_wrong { SECOND } else { 0 }), ..ask(1, Kind::Plain) });
    });
}

#[test]
fn a_short_sleep() {
    catches("promise 6", |story, is_wrong| {
        story.store(ask(1, Kind::Steps));
        story.enter(1, 10, Kind::Steps);
        story.did(1, 10, [Sleeps(SECOND)]);
        story.now += if is_wrong { SECOND / 2 } else { SECOND };
        story.did(1, 10, [Woke]);
        story.succeed(1, 10, Kind::Steps);
    });
}

#[test]
fn an_unknown_job_that_is_not_reported() {
    catches("promise 7", |story, is_wrong| {
        story.store(ask(1, Kind::Stranger));
        story.find(1, Kind::Stranger, Status::Queued, |_| {});
        if !is_wrong {
            story.note(Event::Unrunnable(Kind::Stranger));
        }
    });
}

#[test]
fn a_retry_without_an_error() {
    catches("promise 8", |story, is_wrong| {
        story.store(ask(1, Kind::Flaky));
        story.enter(1, 10, Kind::Flaky);
        story.did(1, 10, (!is_wrong).then_some(Erred));
        story.now += SECOND;
        story.did(1, 20, [Act::Entered { kind: Kind::Flaky, ticket: 1, attempt: 2 }]);
        story.succeed(1, 20, Kind::Flaky);
    });
}

#[test]
fn a_killers_sixth_start() {
    catches("promise 8", |story, is_wrong| {
        story.store(ask(1, Kind::Killer));
        (1..=5 + u64::from(is_wrong)).for_each(|node| story.enter(1, node * 10, Kind::Killer));
        let loss = Failed { cause: Cause::LostNode, ..failure(1, None, "lost") };
        story.find(1, Kind::Killer, Status::Failed, |found| found.failures.push(loss));
    });
}

#[test]
fn a_worker_that_ends_by_itself() {
    catches("promise 9", |story, is_wrong| {
        story.note(Event::Told { process: 1 + u32::from(is_wrong), signal: "TERM".into() });
        story.note(Event::Exited { process: 1, code: Some(0), signal: None });
    });
}

#[test]
fn a_failed_attempt_that_is_forgotten() {
    catches("promise 10", |story, is_wrong| {
        story.store(ask(1, Kind::Doomed));
        story.enter(1, 10, Kind::Doomed);
        let attempts = (1 + u32::from(is_wrong)..=3)
            .map(|nth| failure(nth, Some("stumble"), &format!("attempt {nth} stumbled")));
        story.find(1, Kind::Doomed, Status::Failed, |found| found.failures.extend(attempts));
    });
}

#[test]
fn a_recorded_step_that_runs_again() {
    catches("steps", |story, is_wrong| {
        story.store(ask(1, Kind::Steps));
        story.enter(1, 10, Kind::Steps);
        story.step(1, 10, "left");
        story.enter(1, 20, Kind::Steps);
        story.did(1, 20, is_wrong.then(|| Began("left".into())));
        story.did(1, 20, [Got("left".into(), 10)]);
        story.succeed(1, 20, Kind::Steps);
    });
}

#[test]
fn a_write_that_commits_twice() {
    catches("tx", |story, is_wrong| {
        story.run(ask(1, Kind::Deposit));
        (0..=u8::from(is_wrong)).for_each(|_| story.post(1, "deposit", 11));
    });
}

#[test]
fn a_second_send_without_leave() {
    catches("at most once", |story, is_wrong| {
        story.store(ask(1, Kind::Wire));
        story.enter(1, 10, Kind::Wire);
        story.did(1, 10, [Began("send".into())]);
        story.note(Event::Settling { job: id(1), is_done: is_wrong });
        story.enter(1, 20, Kind::Wire);
        story.step(1, 20, "send");
        story.succeed(1, 20, Kind::Wire);
    });
}

#[test]
fn undos_in_the_wrong_order() {
    catches("undo", |story, is_wrong| {
        story.store(Ask { fails: true, ..ask(1, Kind::Saga) });
        story.enter(1, 10, Kind::Saga);
        story.step(1, 10, "flight");
        story.step(1, 10, "hotel");
        for step in
            ["hotel", "hotel", "flight"].iter().cycle().skip(2 * usize::from(is_wrong)).take(3)
        {
            story.note(Event::Undid { job: id(1), step: (*step).into(), value: 10 });
        }
        let error = failure(1, None, MEANT_TO_FAIL);
        story.find(1, Kind::Saga, Status::Failed, |found| found.failures.push(error));
    });
}

#[test]
fn a_signal_out_of_order() {
    catches("waits", |story, is_wrong| {
        story.store(ask(1, Kind::Waiter));
        story.enter(1, 10, Kind::Waiter);
        story.did(1, 10, [Got("signal 1".into(), 1 + u64::from(is_wrong))]);
        story.succeed(1, 10, Kind::Waiter);
    });
}

#[test]
fn a_third_job_under_two_permits() {
    catches("limits", |story, is_wrong| {
        let jobs = 1..=2 + u64::from(is_wrong);
        for job in jobs.clone() {
            story.store(ask(job, Kind::Limited));
            story.enter(job, 10, Kind::Limited);
        }
        jobs.for_each(|job| story.succeed(job, 10, Kind::Limited));
    });
}

#[test]
fn a_fourth_start_in_a_second() {
    catches("limits", |story, is_wrong| {
        (1..=3).for_each(|job| story.run(ask(job, Kind::Paced)));
        story.now += if is_wrong { SECOND / 2 } else { SECOND };
        story.run(ask(4, Kind::Paced));
    });
}

#[test]
fn a_job_that_waits_for_ever() {
    catches("ending", |story, is_wrong| {
        story.store(ask(1, Kind::Waiter));
        story.enter(1, 10, Kind::Waiter);
        match is_wrong {
            true => story.find(1, Kind::Waiter, Status::Waiting, |_| {}),
            false => story.succeed(1, 10, Kind::Waiter),
        }
    });
}
