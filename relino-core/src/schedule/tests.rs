use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

const NEW_YORK: &str = "America/New_York";
const SATURDAY: &str = "2027-01-09T12:00:00";

fn cron(expression: &'static str, timezone: &'static str) -> Ticks {
    Timing::Cron { expression: expression.into(), timezone: timezone.into() }.ticks().unwrap()
}

fn utc(time: &str) -> Millis {
    format!("{time}Z").parse::<Timestamp>().unwrap().as_millisecond()
}

/// Checks the ticks that follow `from`, searching forwards and backwards.
#[track_caller]
fn assert_ticks(ticks: &Ticks, from: &str, expected: &[&str]) {
    let mut last = None;
    for text in expected {
        let tick = utc(text);
        assert_eq!(ticks.after(last.unwrap_or(utc(from))), Some(tick), "{text}");
        assert_eq!(ticks.latest(tick), Some(tick), "{text}");
        assert!(last.is_none() || ticks.latest(tick - 1) == last, "before {text}");
        last = Some(tick);
    }
}

#[test]
fn dialects_agree() {
    for expression in [
        "0 7 * * 1",
        "0 0 7 * * MON",
        "0 0 7 ? * mon",
        "0 0 7 ? * Monday *",
        "0 0 7 ? january, Feb MON 2027",
        "  0\t7  *  * MON ",
    ] {
        let mondays = ["2027-01-11T07:00:00", "2027-01-18T07:00:00"];
        assert_ticks(&cron(expression, "UTC"), SATURDAY, &mondays);
    }
}

#[test]
fn each_spelling_means_what_it_says() {
    for (expression, first, second) in [
        ("0 7 * * 1-5", "2027-01-11T07:00:00", "2027-01-12T07:00:00"),
        ("0 7 * * 0", "2027-01-10T07:00:00", "2027-01-17T07:00:00"),
        ("0 7 * * 7", "2027-01-10T07:00:00", "2027-01-17T07:00:00"),
        ("0 7 * * SAT-SUN", "2027-01-10T07:00:00", "2027-01-16T07:00:00"),
        ("0 7 * * FRI-MON/2", "2027-01-10T07:00:00", "2027-01-15T07:00:00"),
        ("0 23-0 * * *", "2027-01-09T23:00:00", "2027-01-10T00:00:00"),
        ("0 0 1 DEC-FEB *", "2027-02-01T00:00:00", "2027-12-01T00:00:00"),
        ("0/5 * * * * ?", "2027-01-09T12:00:05", "2027-01-09T12:00:10"),
        ("*/60 * * * *", "2027-01-09T13:00:00", "2027-01-09T14:00:00"),
        ("0 0 0 L * ?", "2027-01-31T00:00:00", "2027-02-28T00:00:00"),
        ("0 0 0 L-3 * ?", "2027-01-28T00:00:00", "2027-02-25T00:00:00"),
        ("0 0 0 L-30 * ?", "2027-03-01T00:00:00", "2027-05-01T00:00:00"),
        ("0 0 0 LW * ?", "2027-01-29T00:00:00", "2027-02-26T00:00:00"),
        ("0 0 0 16W * ?", "2027-01-15T00:00:00", "2027-02-16T00:00:00"),
        ("0 0 0 ? * FRI#3", "2027-01-15T00:00:00", "2027-02-19T00:00:00"),
        ("0 0 0 ? * friL", "2027-01-29T00:00:00", "2027-02-26T00:00:00"),
        ("0 0 13 * FRI", "2027-01-13T00:00:00", "2027-01-15T00:00:00"),
        ("0 0 13 * +FRI", "2027-08-13T00:00:00", "2028-10-13T00:00:00"),
        ("0 0 29 2 *", "2028-02-29T00:00:00", "2032-02-29T00:00:00"),
        (" @Daily", "2027-01-10T00:00:00", "2027-01-11T00:00:00"),
    ] {
        assert_ticks(&cron(expression, "UTC"), SATURDAY, &[first, second]);
    }
}

#[test]
fn refusals_give_the_cause() {
    for (expression, cause) in [
        ("", "but has 0"),
        ("0 3 * *", "but has 4"),
        ("0 0 12 ? * 6", "numeric weekday beside `?`"),
        ("0 0 12 ? * MON,6#2", "numeric weekday beside `?`"),
        ("*/90 * * * *", "would not be 90 apart"),
        ("0 */36 * * *", "would not be 36 apart"),
        ("*/0 * * * *", "write 1 to 60"),
        ("0 0 */2 * MON", "some crons need both"),
        ("0 24 * * *", "`24` for the hour; write 0 to 23"),
        ("0 0 * * MO", "or a name such as SUN"),
        ("0 0 * * L", "without a weekday"),
        ("0 0 * * FRI#6", "write 1 to 5 or L"),
        ("0 0 L-31 * *", "0 to 30 days"),
        ("0 0 L-1 * MON", "no weekday"),
        ("0 0 0 1 1 * 2040-2030", "write 2030-2040"),
        ("0 0 30 2 *", "never fires"),
        ("0 0 L-30 2 *", "never fires"),
        ("0 0 0 1 1 * 2020", "never fires"),
        ("30 \u{16}2 * * *", r#""30 \u{16}2 * * *" has a control character"#),
        ("@reboot", "is not one of @yearly"),
    ] {
        let error = check_expression(expression).unwrap_err();
        assert!(error.contains(cause), "{expression}: {error}");
    }
}

#[test]
fn an_expression_has_up_to_1024_bytes() {
    let longest = format!("{}10 * * * *", "0,".repeat(507));
    assert_eq!((longest.len(), check_expression(&longest)), (1024, Ok(())));
    let error = check_expression(&format!("0{longest}")).unwrap_err();
    assert_eq!(error, "the cron expression has 1025 bytes, over the limit of 1024");
}

#[test]
fn zones_have_iana_names() {
    assert_ticks(&cron("0 3 * * *", " asia/shanghai "), SATURDAY, &["2027-01-09T19:00:00"]);
    for name in ["", "Mars/Olympus", "+08:00", "Etc/Unknown"] {
        assert!(check_timezone(name).unwrap_err().contains("IANA"), "{name}");
    }
}

#[test]
fn a_time_in_the_spring_gap_runs_at_the_first_valid_instant() {
    let days = ["2027-03-13T07:30:00", "2027-03-14T07:00:00", "2027-03-15T06:30:00"];
    assert_ticks(&cron("30 2 * * *", NEW_YORK), "2027-03-13T00:00:00", &days);
    let both = ["2027-03-14T07:00:00", "2027-03-14T18:30:00"];
    assert_ticks(&cron("30 2,14 * * *", NEW_YORK), "2027-03-14T00:00:00", &both);
}

#[test]
fn a_time_in_the_autumn_overlap_runs_the_first_time_only() {
    let ticks = cron("30 1 * * *", NEW_YORK);
    let days = ["2027-11-06T05:30:00", "2027-11-07T05:30:00", "2027-11-08T06:30:00"];
    assert_ticks(&ticks, "2027-11-06T00:00:00", &days);
    for second_time_round in ["2027-11-07T06:10:00", "2027-11-07T06:30:00", "2027-11-07T06:50:00"] {
        assert_eq!(ticks.latest(utc(second_time_round)), Some(utc(days[1])));
        assert_eq!(ticks.after(utc(second_time_round)), Some(utc(days[2])));
    }
}

#[test]
fn a_stepped_expression_keeps_its_pace_when_the_clocks_change() {
    let ticks = cron("*/15 * * * *", NEW_YORK);
    for day in ["2027-03-14T00:00:00", "2027-11-07T00:00:00"] {
        for tick in (0..96).map(|quarter| utc(day) + quarter * 900_000) {
            assert_eq!(ticks.after(tick), Some(tick + 900_000));
            assert_eq!(ticks.latest(tick - 1), Some(tick - 900_000));
        }
    }
}

#[test]
fn a_schedule_can_run_out() {
    let (ticks, only) = (cron("0 0 0 1 1 * 2030", "UTC"), utc("2030-01-01T00:00:00"));
    assert_eq!((ticks.latest(only - 1), ticks.after(only - 1)), (None, Some(only)));
    assert_eq!((ticks.latest(only + 1), ticks.after(only)), (Some(only), None));
    assert_eq!(cron("* * * * *", "UTC").after(Millis::MAX), None);
    assert_eq!(Timing::Every(Duration::MAX).ticks().unwrap().after(only), None);
}

#[test]
fn every_is_aligned_to_the_epoch_and_fixed_delay_to_the_last_run() {
    let every = Timing::Every(Duration::from_secs(90)).ticks().unwrap();
    assert_ticks(&every, "1970-01-01T00:00:10", &["1970-01-01T00:01:30", "1970-01-01T00:03:00"]);
    let delay = Timing::FixedDelay(Duration::from_secs(90)).ticks().unwrap();
    assert_eq!((delay.latest(10), delay.after(10)), (Some(10), Some(90_010)));
}

#[test]
fn an_interval_of_zero_is_refused() {
    for timing in [Timing::Every(Duration::ZERO), Timing::FixedDelay(Duration::ZERO)] {
        assert!(timing.ticks().unwrap_err().contains("zero"));
    }
}

#[test]
fn a_stored_schedule_keeps_the_text_as_written() {
    let timing = Timing::Cron { expression: "0 3 * * mon".into(), timezone: NEW_YORK.into() };
    let misfire = " Skip".parse().unwrap();
    let schedule = Schedule { timing, misfire, overlap: false, enabled: true };
    let stored = serde_json::to_string(&schedule).unwrap();
    assert!(stored.contains("0 3 * * mon") && stored.contains(r#""skip""#), "{stored}");
    assert_eq!(serde_json::from_str::<Schedule>(&stored).unwrap(), schedule);
}

/// A stepped range in a field that has `cycle` values from 0, and the values that it stands for.
fn range(cycle: i8) -> impl Strategy<Value = (String, Vec<i8>)> {
    (0..cycle, 0..cycle, 1..=cycle as usize).prop_map(move |(from, span, step)| {
        let values = (from..=from + span).step_by(step).map(|value| value % cycle);
        (format!("{from}-{}/{step}", (from + span) % cycle), values.collect())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_tick_lies_between_latest_and_after(
        expression in select(&["30 2 * * *", "45 1,13 * * *", "0 0 * * *", "*/20 * * * *",
            "0 */2 * * *", "*/7 * 1-2 * * ?", "0 30 2 L-27 * ?"]),
        (zone, change) in select(&[
            (NEW_YORK, "2027-03-14T07:00:00"), (NEW_YORK, "2027-11-07T06:00:00"),
            ("Australia/Lord_Howe", "2027-04-03T15:00:00"),
            ("Australia/Lord_Howe", "2027-10-02T15:30:00"),
            ("America/Santiago", "2027-09-05T04:00:00"),
        ]),
        offset in -7_200_000..7_200_000_i64,
    ) {
        let (ticks, time) = (cron(expression, zone), utc(change) + offset);
        let (latest, next) = (ticks.latest(time).unwrap(), ticks.after(time).unwrap());
        prop_assert!(latest <= time && time < next);
        prop_assert_eq!(ticks.after(latest), Some(next));
        prop_assert_eq!(ticks.latest(next - 1), Some(latest));
    }

    #[test]
    fn a_refusal_quotes_the_expression(
        field in "([0-9*?LW#/,+é-]|MON|JAN){1,5}",
        position in 0..7_usize,
    ) {
        let mut fields = ["0", "0", "0", "*", "*", "*", "*"];
        fields[position] = &field;
        let expression = fields.join(" ");
        if let Err(error) = check_expression(&expression) {
            prop_assert!(error.contains(&expression));
        }
    }

    #[test]
    fn the_next_tick_is_the_first_minute_that_matches(
        minutes in range(60), hours in range(24), weekdays in range(7),
        time in 1_800_000_000_000..1_900_000_000_000_i64,
    ) {
        // The first day of 1970 was a Thursday.
        let matches = |minute: &i64| {
            weekdays.1.contains(&(((minute / 1440 + 4) % 7) as i8))
                && hours.1.contains(&((minute / 60 % 24) as i8))
                && minutes.1.contains(&((minute % 60) as i8))
        };
        let first = (time / 60_000 + 1..).find(matches).map(|minute| minute * 60_000);
        let schedule = Schedule::cron(format!("{} {} * * {}", minutes.0, hours.0, weekdays.0));
        prop_assert_eq!(schedule.timing.ticks().unwrap().after(time), first);
    }

    #[test]
    fn an_interval_ticks_at_its_multiples(interval in 1..1_000_000_000_i64, time in 0..NEVER / 2) {
        let ticks = Timing::Every(time::between(0, interval)).ticks().unwrap();
        let (latest, next) = (ticks.latest(time).unwrap(), ticks.after(time).unwrap());
        prop_assert!(latest <= time && time < next);
        prop_assert_eq!((latest % interval, next - latest), (0, interval));
    }
}
