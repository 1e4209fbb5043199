//! Rate limits: no more than so many starts in any stretch of a period.
//!
//! Starts are logged, so the limit is exact and a quiet gate allows a burst. A start that is refused
//! is given a later time, spaced from those given before, so that a backlog comes back at the pace
//! of the limit. It is checked again then: after an outage all those times may have passed.

use std::collections::VecDeque;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::duration;
use crate::time::{self, Millis, NEVER};

/// Starts that are closer than this part of the period share one entry of the log.
const GRAIN: Millis = 64;

/// How late the next of a line may be before the line counts as gone.
const PATIENCE: Millis = 2000;

/// So many starts in each period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate {
    /// The most starts.
    pub count: u32,
    /// The period.
    pub per: Duration,
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refuse = |cause: &str| format!("{text:?} is not a rate: {cause}");
        let (count, per) = (text.split_once('/').or(text.split_once(" per ")))
            .ok_or_else(|| refuse(r#"write a count and a period, such as "10/s" or "100/5m""#))?;
        let count = count.trim().parse().ok().filter(|count| *count > 0);
        let count = count.ok_or_else(|| refuse("its count must be a whole number above zero"))?;
        let one = if per.trim().starts_with(char::is_alphabetic) { "1" } else { "" };
        let per = duration::parse(&format!("{one}{}", per.trim())).map_err(|why| refuse(&why))?;
        if per < Duration::from_millis(1) {
            return Err(refuse("its period must be at least 1 ms"));
        }
        Ok(Self { count, per })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.count, duration::format(self.per))
    }
}

/// What the limit of the job or step `name` is known by: its own name, unless it has a shared one.
pub fn subject(kind: &str, name: &str, shared: Option<&str>) -> String {
    shared.map_or_else(|| format!("{kind}:{name}"), |shared| format!("shared:{shared}"))
}

/// The answer to one who asks to start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Start now.
    Start,
    /// Ask again at this time.
    ComeBack(Millis),
}

/// The recent starts at one gate, and the line of those that were refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Window {
    rate: Option<Rate>,
    /// The time of the first and of the last of some starts, and their count. Oldest first.
    starts: VecDeque<(Millis, Millis, u32)>,
    /// The latest time that was given out, in microseconds.
    line_end: i64,
    /// By when one of the line should have come back. If none has, they were cancelled or paused.
    line_due: Millis,
}

impl Window {
    /// Asks to start at `now`. `given` is the time that the asker was last told to come back at.
    pub fn ask(&mut self, rate: Rate, now: Millis, given: Option<Millis>) -> Verdict {
        let period = time::span(rate.per);
        let spacing = (period * 1000 + period * 1000 / GRAIN) / i64::from(rate.count);
        if self.rate.replace(rate) != Some(rate) || now > self.line_due {
            self.line_end = 0;
        }
        self.starts.retain(|(_, last, _)| last + period > now);
        let has_line = self.line_end > now * 1000;
        let opens = self.opens(rate, period);

        if opens.is_none() && (given.is_some() || !has_line) {
            match self.starts.back_mut() {
                Some((first, last, count)) if now - *first <= period / GRAIN => {
                    (*last, *count) = (now.max(*last), *count + 1);
                }
                _ => self.starts.push_back((now, now, 1)),
            }
            self.line_due = self.line_due.max(now + spacing / 1000 + PATIENCE);
            return Verdict::Start;
        }
        let opens = opens.unwrap_or(now);
        if given.is_some() || !has_line {
            self.line_due = self.line_due.max(opens + PATIENCE);
        }
        // One that is on time keeps its place. A crowd that is late would only meet again.
        if given.is_some_and(|given| opens - given <= period / 4 + spacing / 1000) {
            return Verdict::ComeBack(opens);
        }
        self.line_end = (self.line_end + spacing).clamp(opens.min(NEVER) * 1000, NEVER * 1000);
        Verdict::ComeBack((self.line_end + 999) / 1000)
    }

    /// When there is room for one more, unless there is now.
    fn opens(&self, rate: Rate, period: Millis) -> Option<Millis> {
        let mut total = 0_u32;
        let filling = self.starts.iter().rev().find(|(.., count)| {
            total = total.saturating_add(*count);
            total >= rate.count
        });
        filling.map(|(_, last, _)| last + period)
    }

    /// Whether forgetting the window would change nothing.
    pub fn is_idle(&self, now: Millis) -> bool {
        let period = self.rate.map_or(0, |rate| time::span(rate.per));
        now > self.line_due && self.starts.iter().all(|(_, last, _)| last + period <= now)
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;
    use std::collections::BinaryHeap;

    use super::*;

    #[test]
    fn rates_read_as_people_write_them() {
        let rate = |count, seconds| Ok(Rate { count, per: Duration::from_secs(seconds) });
        assert_eq!("10/s".parse(), rate(10, 1));
        assert_eq!(" 100 / 5m ".parse(), rate(100, 300));
        assert_eq!("3 per hour".parse(), rate(3, 3600));
        for bad in ["10", "0/s", "1.5/s", "10/M", "10/0s", "/s", "10/"] {
            assert!(bad.parse::<Rate>().is_err(), "{bad}");
        }
    }

    /// Plays `arrivals` against a gate that is closed during `outage`. Gives the times of the
    /// starts, and how often the gate was asked.
    fn play(rate: Rate, arrivals: &[Millis], outage: (Millis, Millis)) -> (Vec<Millis>, usize) {
        let mut askers: BinaryHeap<_> = arrivals.iter().map(|at| Reverse((*at, None))).collect();
        let (mut window, mut starts, mut asked) = (Window::default(), Vec::new(), 0);
        while let Some(Reverse((at, given))) = askers.pop() {
            let now = if (outage.0..outage.1).contains(&at) { outage.1 } else { at };
            asked += 1;
            match window.ask(rate, now, given) {
                Verdict::Start => starts.push(now),
                Verdict::ComeBack(at) => {
                    assert!(at > now);
                    askers.push(Reverse((at, Some(at))));
                }
            }
        }
        (starts, asked)
    }

    #[test]
    fn no_period_has_too_many_starts_and_a_backlog_keeps_the_pace() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..200 {
            let (count, period) = (random.u32(1..60), random.i64(50..5000));
            let rate = Rate { count, per: time::between(0, period) };
            let (jobs, origin) = (count as usize * 20, 1_000_000);
            let arrivals: Vec<_> = (0..jobs).map(|_| origin + random.i64(0..3 * period)).collect();
            let outage_start = origin + random.i64(0..10 * period);
            let outage = if random.bool() { random.i64(0..10 * period) } else { 0 };

            let (starts, asked) = play(rate, &arrivals, (outage_start, outage_start + outage));
            assert_eq!(starts.len(), jobs);
            for run in starts.windows(count as usize + 1) {
                assert!(run[count as usize] - run[0] >= period, "{rate}");
            }
            let took = starts[jobs - 1] - origin - outage;
            assert!(took <= 24 * period, "{rate} took {took} ms");
            assert!(asked <= 8 * jobs, "{rate} was asked {asked} times for {jobs}");
        }
    }

    #[test]
    fn a_line_that_never_comes_back_holds_nobody_up() {
        let (mut window, rate) = (Window::default(), "1/s".parse().unwrap());
        (0..1000).for_each(|_| _ = window.ask(rate, 1000, None));
        assert_eq!(window.ask(rate, 5000, None), Verdict::Start);
    }
}
