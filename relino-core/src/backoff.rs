//! The delay before a retry.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::duration;

/// How the delay before a retry grows with the number of failures.
///
/// As text, which is also how it is stored: `"2s"`, `"linear(5s)"` or `"exponential(1s, 1h)"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Backoff {
    /// The same delay each time.
    Fixed(Duration),
    /// This delay times the number of failures.
    Linear(Duration),
    /// A delay that doubles with each failure. Jitter takes up to a quarter off it, so that jobs
    /// which failed together do not return together.
    Exponential {
        /// The delay after the first failure.
        base: Duration,
        /// The longest delay.
        cap: Duration,
    },
}

impl Backoff {
    /// Exponential, from one second to one hour.
    pub const DEFAULT: Self =
        Self::Exponential { base: Duration::from_secs(1), cap: Duration::from_secs(3600) };

    /// The delay after `failures` failures, counted from 1. `jitter` is a random number from 0 to
    /// 1, where 0 gives the full delay.
    #[doc(hidden)]
    pub fn delay(&self, failures: u32, jitter: f64) -> Duration {
        let failures = failures.max(1);
        match *self {
            Self::Fixed(delay) => delay,
            Self::Linear(step) => step.saturating_mul(failures),
            Self::Exponential { base, cap } => {
                // After 94 doublings even a nanosecond has saturated.
                let doubled = (1..failures.min(96)).fold(base, |delay, _| delay.saturating_mul(2));
                let full = doubled.min(cap);
                let cut = full.as_secs_f64() / 4.0 * jitter.clamp(0.0, 1.0);
                full - Duration::try_from_secs_f64(cut).unwrap_or_default()
            }
        }
    }
}

impl Default for Backoff {
    fn default() -> Self {
        Self::DEFAULT
    }
}

impl From<Duration> for Backoff {
    fn from(delay: Duration) -> Self {
        Self::Fixed(delay)
    }
}

impl FromStr for Backoff {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.starts_with(|c: char| c.is_ascii_digit()) {
            return duration::parse(text).map(Self::Fixed);
        }
        let (form, arguments) =
            text.strip_suffix(')').and_then(|call| call.split_once('(')).unwrap_or_default();
        let arguments: Vec<&str> = arguments.split(',').collect();
        match (form.trim().to_ascii_lowercase().as_str(), arguments.as_slice()) {
            ("linear", [step]) => duration::parse(step).map(Self::Linear),
            ("exponential", [base, cap]) => {
                exponential(duration::parse(base)?, duration::parse(cap)?)
            }
            _ => Err(format!(
                r#"{text:?} is not a backoff; write "2s", "linear(5s)" or "exponential(1s, 1h)""#
            )),
        }
    }
}

fn exponential(base: Duration, cap: Duration) -> Result<Backoff, String> {
    if base.is_zero() {
        return Err(r#"a delay of zero never grows; start higher, or write "0s""#.into());
    }
    if cap < base {
        let (base, cap) = (duration::format(base), duration::format(cap));
        return Err(format!("the first delay, {base}, is over the cap, {cap}; put the cap last"));
    }
    Ok(Backoff::Exponential { base, cap })
}

impl fmt::Display for Backoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Fixed(delay) => f.write_str(&duration::format(delay)),
            Self::Linear(step) => write!(f, "linear({})", duration::format(step)),
            // Code can build what the parser refuses. It is stored as its equal, which reads back.
            Self::Exponential { base, cap } if base.is_zero() || cap.is_zero() => f.write_str("0s"),
            Self::Exponential { base, cap } => {
                let (base, cap) = (duration::format(base.min(cap)), duration::format(cap));
                write!(f, "exponential({base}, {cap})")
            }
        }
    }
}

impl From<Backoff> for String {
    fn from(backoff: Backoff) -> Self {
        backoff.to_string()
    }
}

impl TryFrom<String> for Backoff {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn seconds(text: &str, jitter: f64) -> [f64; 4] {
        let backoff: Backoff = text.parse().unwrap();
        [1, 2, 3, 4].map(|failures| backoff.delay(failures, jitter).as_secs_f64())
    }

    #[test]
    fn each_form_grows_its_own_way() {
        assert_eq!(seconds("0s", 0.0), [0.0; 4]);
        assert_eq!(seconds("2s", 0.0), [2.0; 4]);
        assert_eq!(seconds("linear(5s)", 0.0), [5.0, 10.0, 15.0, 20.0]);
        assert_eq!(seconds(" Exponential ( 1s,5s ) ", 0.0), [1.0, 2.0, 4.0, 5.0]);
    }

    #[test]
    fn jitter_shortens_only_the_exponential() {
        assert_eq!(seconds("2s", 1.0), [2.0; 4]);
        assert_eq!(seconds("linear(5s)", 1.0), [5.0, 10.0, 15.0, 20.0]);
        assert_eq!(seconds("exponential(4s, 20s)", 1.0), [3.0, 6.0, 12.0, 15.0]);
        assert_eq!(seconds("exponential(4s, 20s)", f64::NAN), [4.0, 8.0, 16.0, 20.0]);
    }

    #[test]
    fn late_failures_do_not_overflow() {
        for failures in [63, 64, 65, 100_000, u32::MAX] {
            assert_eq!(Backoff::DEFAULT.delay(failures, 0.0), 3600 * SECOND);
            assert_eq!(Backoff::Linear(Duration::MAX).delay(failures, 0.0), Duration::MAX);
        }
    }

    #[test]
    fn refusals_give_the_mend() {
        for (text, mend) in [
            ("fast", r#"write "2s", "linear(5s)""#),
            ("exponential(1s)", r#""exponential(1s, 1h)""#),
            ("linear(5s", r#""linear(5s)""#),
            ("linear(5)", r#"write "5s""#),
            ("exponential(0s, 1h)", "never grows"),
            ("exponential(1h, 1s)", "put the cap last"),
        ] {
            let error = text.parse::<Backoff>().unwrap_err();
            assert!(error.contains(mend), "{text}: {error}");
        }
    }

    #[test]
    fn is_stored_as_text() {
        assert_eq!(serde_json::to_string(&Backoff::DEFAULT).unwrap(), r#""exponential(1s, 1h)""#);
        assert_eq!(serde_json::from_str::<Backoff>(r#""1s""#).unwrap(), SECOND.into());
    }

    #[test]
    fn what_the_parser_would_refuse_is_stored_as_its_equal() {
        for (base, cap) in [(0, 5), (5, 0), (9, 5)] {
            let built = Backoff::Exponential { base: base * SECOND, cap: cap * SECOND };
            let stored: Backoff = built.to_string().parse().unwrap();
            assert_eq!(stored.delay(3, 0.5), built.delay(3, 0.5));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_exponential_delay_is_positive_and_capped(
            base in 1..u64::MAX, cap: Duration, failures: u32, jitter in 0.0..=1.0,
        ) {
            let cap = cap.max(Duration::from_nanos(1));
            let backoff = Backoff::Exponential { base: Duration::from_nanos(base), cap };
            let delay = backoff.delay(failures, jitter);
            prop_assert!(!delay.is_zero() && delay <= cap);
        }

        #[test]
        fn a_delay_never_shrinks_and_jitter_takes_at_most_a_quarter(
            base in 1..100_000_u64, cap in 1..100_000_000_u64, failures in 1..70_u32, jitter in 0.0..1.0,
        ) {
            let (base, cap) = (Duration::from_millis(base), Duration::from_millis(cap));
            for backoff in [base.into(), Backoff::Linear(base), Backoff::Exponential { base, cap }] {
                let full = backoff.delay(failures, 0.0);
                prop_assert!(full <= backoff.delay(failures + 1, 0.0));
                prop_assert!((full * 3 / 4..=full).contains(&backoff.delay(failures, jitter)));
            }
        }

        #[test]
        fn every_form_reads_back(a in 1..u64::MAX, b in 1..u64::MAX) {
            let (base, cap) = (Duration::from_nanos(a.min(b)), Duration::from_nanos(a.max(b)));
            let forms = [base.into(), Backoff::Linear(base), Backoff::Exponential { base, cap }];
            for backoff in forms {
                prop_assert_eq!(backoff.to_string().parse(), Ok(backoff));
            }
        }
    }
}
