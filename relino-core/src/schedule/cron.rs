//! The search for the ticks of a cron expression in a time zone.

use croner::parser::{CronParser, FixedTimeRule};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::spelling::{self, Standard};
use crate::name;
use crate::time::Millis;

/// The start of 2026. An expression with no tick after it never fires. The date is fixed so that
/// whether a program compiles does not depend on the clock.
const ORIGIN: Millis = 1_767_225_600_000;

/// Room to list every second, minute, hour, day and month.
const MAX_BYTES: usize = 1024;

/// Checks a cron expression. The error gives the cause and the mend.
pub fn check_expression(expression: &str) -> Result<(), String> {
    Cron::in_utc(expression).map(drop)
}

/// Checks the name of a time zone. The error gives the cause and the mend.
pub fn check_timezone(name: &str) -> Result<(), String> {
    zone(name).map(drop)
}

fn zone(name: &str) -> Result<TimeZone, String> {
    if name.len() > name::MAX_BYTES {
        return Err(too_long("time zone", name, name::MAX_BYTES));
    }
    TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        format!(r#"{name:?} is not a time zone; write an IANA name such as "Asia/Shanghai""#)
    })
}

fn too_long(what: &str, text: &str, limit: usize) -> String {
    format!("the {what} has {} bytes, over the limit of {limit}", text.len())
}

#[derive(Clone, Debug)]
pub(super) struct Cron {
    pattern: croner::Cron,
    days_before_last: Option<u32>,
    zone: TimeZone,
}

impl Cron {
    pub(super) fn new(expression: &str, timezone: &str) -> Result<Self, String> {
        let cron = Self::in_utc(expression)?;
        Ok(Self { zone: zone(timezone)?, ..cron })
    }

    fn in_utc(expression: &str) -> Result<Self, String> {
        if expression.len() > MAX_BYTES {
            return Err(too_long("cron expression", expression, MAX_BYTES));
        }
        let refuse = |cause| format!("the cron expression {expression:?} {cause}");
        let Standard { text, days_before_last } =
            spelling::standardize(expression).map_err(refuse)?;
        // Sloppy ranges admit `0/5`. The fixed-time rule keeps `30 2,14 * * *` at two runs on
        // the days when the clocks change.
        let parser =
            CronParser::builder().sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard);
        let pattern = parser.build().parse(&text);
        let pattern = pattern.map_err(|error| refuse(format!("cannot be read: {error}")))?;
        let cron = Self { pattern, days_before_last, zone: TimeZone::UTC };
        match cron.after(ORIGIN - 1) {
            Some(_) => Ok(cron),
            None => Err(refuse("never fires; name a date that exists and has not passed".into())),
        }
    }

    pub(super) fn after(&self, mut time: Millis) -> Option<Millis> {
        loop {
            let tick = self.pattern.find_next_occurrence(&self.whole_second(time)?, false).ok()?;
            if self.is_on_its_day(&tick) {
                return Some(millis(&tick));
            }
            time = millis(&tick.end_of_day().ok()?).max(millis(&tick));
        }
    }

    pub(super) fn latest(&self, mut time: Millis) -> Option<Millis> {
        loop {
            let from = self.whole_second(time)?;
            let tick = self.pattern.find_previous_occurrence(&from, true).ok()?;
            if self.is_on_its_day(&tick) {
                return Some(millis(&tick));
            }
            time = millis(&tick.start_of_day().ok()?) - 1;
        }
    }

    fn is_on_its_day(&self, tick: &ZonedDateTime) -> bool {
        let days_left = u32::try_from(tick.days_in_month() - tick.day()).ok();
        self.days_before_last.is_none() || self.days_before_last == days_left
    }

    fn whole_second(&self, time: Millis) -> Option<ZonedDateTime> {
        let second = Timestamp::from_second(time.div_euclid(1000)).ok()?;
        Some(second.to_zoned_datetime(self.zone.clone()))
    }
}

fn millis(time: &ZonedDateTime) -> Millis {
    time.timestamp().as_millisecond()
}
