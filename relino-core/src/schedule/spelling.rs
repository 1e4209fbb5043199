//! Rewrites the Unix, Spring and Quartz spellings of a cron expression into one that croner
//! reads, and refuses those whose meaning depends on the dialect.
//!
//! Each error is the end of a sentence that starts with the expression.

const NICKNAMES: [&str; 7] =
    ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];

const MONTHS: &str =
    "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER";
const WEEKDAYS: &str = "SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY";

#[derive(PartialEq)]
struct Field {
    what: &'static str,
    first: u32,
    last: u32,
    /// The names of the values from `first` on.
    names: &'static str,
}

const SECOND: Field = Field { what: "second", first: 0, last: 59, names: "" };
const MINUTE: Field = Field { what: "minute", first: 0, last: 59, names: "" };
const HOUR: Field = Field { what: "hour", first: 0, last: 23, names: "" };
const DAY: Field = Field { what: "day", first: 1, last: 31, names: "" };
const MONTH: Field = Field { what: "month", first: 1, last: 12, names: MONTHS };
const WEEKDAY: Field = Field { what: "weekday", first: 0, last: 7, names: WEEKDAYS };
const YEAR: Field = Field { what: "year", first: 1970, last: 4999, names: "" };

pub(super) struct Standard {
    /// A nickname, or seven fields without names.
    pub text: String,
    /// The `n` of `L-n`, which croner lacks. `text` then has every day that this could be.
    pub days_before_last: Option<u32>,
}

pub(super) fn standardize(expression: &str) -> Result<Standard, String> {
    if expression.contains(|c: char| c.is_control() && !c.is_whitespace()) {
        return Err("has a control character; remove it".into());
    }
    if expression.trim_start().starts_with('@') {
        return Ok(Standard { text: nickname(expression)?, days_before_last: None });
    }
    let text = expression.to_ascii_uppercase();
    let text = text.split(',').map(str::trim).collect::<Vec<_>>().join(",");
    let fields: Vec<&str> = text.split_whitespace().collect();
    let [second, minute, hour, day, month, weekday, year] = match fields[..] {
        [m, h, day, month, weekday] => ["0", m, h, day, month, weekday, "*"],
        [s, m, h, day, month, weekday] => [s, m, h, day, month, weekday, "*"],
        [s, m, h, day, month, weekday, year] => [s, m, h, day, month, weekday, year],
        _ => {
            return Err(format!(
                "needs 5 fields (minute hour day month weekday), 6 with the second first or 7 \
                 with the year last, but has {}",
                fields.len()
            ));
        }
    };
    check_days(day, weekday)?;
    let days_before_last = day.strip_prefix("L-").and_then(number);
    let days_before_last = days_before_last.filter(|&n| n <= 30 && !restricts(weekday));
    let (both, weekday) = weekday.strip_prefix('+').map_or(("", weekday), |rest| ("+", rest));
    let fields = [
        SECOND.list(second)?,
        MINUTE.list(minute)?,
        HOUR.list(hour)?,
        match days_before_last {
            Some(n) => format!("{}-{}", 28 - n.min(27), 31 - n),
            None => DAY.list(day)?,
        },
        MONTH.list(month)?,
        format!("{both}{}", WEEKDAY.list(weekday)?),
        YEAR.list(year)?,
    ];
    Ok(Standard { text: fields.join(" "), days_before_last })
}

fn nickname(expression: &str) -> Result<String, String> {
    let nickname = expression.trim().to_ascii_lowercase();
    if NICKNAMES.contains(&nickname.as_str()) {
        return Ok(nickname);
    }
    Err(format!("is not one of {}; for an interval, use `every`", NICKNAMES.join(", ")))
}

/// Refuses the pairs of day fields that dialects read differently.
fn check_days(day: &str, weekday: &str) -> Result<(), String> {
    let values = weekday.split(',').filter_map(|item| item.split(['#', '/']).next());
    if day == "?" && values.flat_map(str::chars).any(|c| c.is_ascii_digit()) {
        return Err("has a numeric weekday beside `?`, and 1 is Sunday in Quartz but Monday in \
                    Spring; write the weekday's name, such as MON"
            .into());
    }
    let stepped = day.starts_with("*/") || weekday.starts_with("*/");
    if stepped && restricts(day) && restricts(weekday) && !weekday.starts_with('+') {
        return Err(
            "has `*/` in one day field and limits the other, so that some crons need both \
                    to match and some either; for both, put `+` before the weekday, and for \
                    either, write a range in place of `*`"
                .into(),
        );
    }
    Ok(())
}

fn restricts(field: &str) -> bool {
    !matches!(field, "*" | "?")
}

impl Field {
    fn list(&self, list: &str) -> Result<String, String> {
        let items: Result<Vec<_>, _> = list.split(',').map(|item| self.item(item)).collect();
        Ok(items?.join(","))
    }

    fn item(&self, item: &str) -> Result<String, String> {
        if let Some(special) = self.special(item)? {
            return Ok(special);
        }
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (range, Some(self.step(step)?)),
            None => (item, None),
        };
        let range = match range.split_once('-') {
            None if range == "*" => range.to_owned(),
            None => self.value(range)?.to_string(),
            Some((from, to)) => match (self.value(from)?, self.value(to)?) {
                (from, to) if from <= to => format!("{from}-{to}"),
                (from, to) => return self.wrapped(from, to, step.unwrap_or(1)),
            },
        };
        Ok(step.map_or_else(|| range.clone(), |step| format!("{range}/{step}")))
    }

    /// The forms that only the two day fields have: `?`, `L`, `LW`, `15W`, `FRI#2` and `FRIL`.
    fn special(&self, item: &str) -> Result<Option<String>, String> {
        let special = match (self, item) {
            (&DAY | &WEEKDAY, "?") => "*".to_owned(),
            (&DAY, "L" | "LW") => item.to_owned(),
            (&DAY, _) if item.starts_with("L-") => {
                return Err(format!(
                    "has `{item}`; count back 0 to 30 days, with no other day and no weekday"
                ));
            }
            (&DAY, _) if item.ends_with('W') => format!("{}W", self.value(without_last(item))?),
            (&WEEKDAY, "L") => {
                return Err("has `L` without a weekday; write SAT for the last day of the week, \
                            or FRIL for the last Friday of the month"
                    .into());
            }
            (&WEEKDAY, _) => match item.split_once('#') {
                Some((days, nth @ ("1" | "2" | "3" | "4" | "5" | "L"))) => {
                    format!("{}#{nth}", self.value(days)?)
                }
                Some(_) => return Err(format!("has `{item}`; after `#`, write 1 to 5 or L")),
                None if item.ends_with('L') => format!("{}#L", self.value(without_last(item))?),
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(special))
    }

    /// A number, or a name cut to any length from three letters.
    fn value(&self, text: &str) -> Result<u32, String> {
        let Self { what, first, last, names } = *self;
        let named = (first..).zip(names.split(' ')).find(|(_, name)| name.starts_with(text));
        let value = named.filter(|_| text.len() >= 3).map(|(value, _)| value).or(number(text));
        value.filter(|value| (first..=last).contains(value)).ok_or_else(|| {
            let or_name = names.get(..3).map(|name| format!(", or a name such as {name}"));
            let or_name = or_name.unwrap_or_default();
            format!("has `{text}` for the {what}; write {first} to {last}{or_name}")
        })
    }

    /// How many values there are before the field starts again.
    fn cycle(&self) -> u32 {
        // Both 0 and 7 are Sunday.
        self.last - self.first + u32::from(*self != WEEKDAY)
    }

    fn step(&self, text: &str) -> Result<u32, String> {
        let (what, cycle) = (self.what, self.cycle());
        match number(text) {
            Some(step) if step > cycle => Err(format!(
                "has the step `/{step}`, but the {what} starts again after {cycle}, so the ticks \
                 would not be {step} apart; for such an interval, use `every`"
            )),
            None | Some(0) => Err(format!("has the step `/{text}`; write 1 to {cycle}")),
            Some(step) => Ok(step),
        }
    }

    /// Lists the values of a range that runs over the end of the field, such as `FRI-MON`.
    fn wrapped(&self, from: u32, to: u32, step: u32) -> Result<String, String> {
        if *self == YEAR {
            return Err(format!("has the years {from}-{to} backwards; write {to}-{from}"));
        }
        let values = (from..=to + self.cycle()).step_by(step as usize);
        let values = values.map(|value| (value - self.first) % self.cycle() + self.first);
        Ok(values.map(|value| value.to_string()).collect::<Vec<_>>().join(","))
    }
}

fn number(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn without_last(item: &str) -> &str {
    let mut chars = item.chars();
    chars.next_back();
    chars.as_str()
}
