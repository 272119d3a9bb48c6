use croner::parser::{CronParser, FixedTimeRule, Year};
use fastrand::Rng;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::parse_cron;

/// The next `count` matches after `start`, as the zone's clocks show them.
fn matches(expression: &str, zone: &str, start: &str, format: &str, count: usize) -> String {
    let (cron, zone) = (parse_cron(expression).unwrap(), TimeZone::get(zone).unwrap());
    let times = std::iter::successors(start.parse().ok(), |&time| cron.after(time, &zone));
    let show = |time: Timestamp| time.to_zoned_datetime(zone.clone()).strftime(format).to_string();
    times.skip(1).take(count).map(show).collect::<Vec<_>>().join(" ")
}

fn dates(expression: &str, count: usize) -> String {
    matches(expression, "UTC", "2027-01-01T00:00Z", "%m-%d", count)
}

#[track_caller]
fn assert_refused(expression: &str, parts: &[&str]) {
    let error = parse_cron(expression).unwrap_err();
    assert!(parts.iter().all(|part| error.contains(part)), "{error}");
}

#[test]
fn a_step_past_its_field_suggests_a_period() {
    assert_refused("*/61 * * * * *", &["second field", "`every: 61s`"]);
    for minutes in ["*/90", "0/90", "/90", "0-59/90", "5,*/90"] {
        assert_refused(&format!("{minutes} * * * *"), &["minute field", "`every: 90m`"]);
    }
    assert_refused("0 */36 * * *", &["`every: 36h`"]);
    assert_refused("0 0 */45 * *", &["`every: 45d`"]);
    assert_refused("0 0 1 */18 *", &["`every: 540d`"]);
    assert_refused("0 0 * * */14", &["`every: 14d`"]);
    // A step of the whole field does what it says.
    assert_eq!(matches("*/60 * * * *", "UTC", "2027-01-01T00:00Z", "%R", 2), "01:00 02:00");
    assert_eq!(dates("0 */24 * * *", 2), "01-02 01-03");
}

#[test]
fn six_fields_must_say_how_their_days_combine() {
    assert_refused("0 0 9 1-7 * MON", &["`0 0 9 1-7 * +MON`", "`0 9 1-7 * MON`"]);
    assert_refused("30 0 9 L * 5#2", &["`30 0 9 L * +5#2`", "`30 0 9 L * *` and `30 0 9 * * 5#2`"]);
    assert_refused("0 0 9 */2 * 1-5", &["both day fields"]);
    assert_eq!(dates("0 0 9 1-7 * +MON", 3), "01-04 02-01 03-01");
    assert_eq!(dates("0 9 6-7 * MON", 4), "01-04 01-06 01-07 01-11");
    assert_eq!(dates("0 0 9 ? * MON", 2), "01-04 01-11");
}

#[test]
fn ranges_wrap_around_in_every_field() {
    let times = |expression, count| matches(expression, "UTC", "2027-01-01T12:00Z", "%T", count);
    assert_eq!(times("0 22-1 * * *", 5), "22:00:00 23:00:00 00:00:00 01:00:00 22:00:00");
    assert_eq!(times("0 21-3/3 * * *", 4), "21:00:00 00:00:00 03:00:00 21:00:00");
    assert_eq!(times("59-0 13 * * *", 3), "13:00:00 13:59:00 13:00:00");
    assert_eq!(times("59-0 0 13 * * *", 3), "13:00:00 13:00:59 13:00:00");
    for weekdays in ["FRI-MON", "fri-mon", "5-1", "5-7,1", "FRI-SUN,7-1"] {
        assert_eq!(dates(&format!("0 9 * * {weekdays}"), 5), "01-01 01-02 01-03 01-04 01-08");
    }
    assert_eq!(dates("0 9 31-1 * *", 4), "01-01 01-31 02-01 03-01");
    assert_eq!(dates("0 9 1 DEC-FEB *", 4), "01-01 02-01 12-01 01-01");
}

#[test]
fn days_count_back_from_the_last() {
    assert_eq!(dates("0 9 L-3 * *", 4), "01-28 02-25 03-28 04-27");
    assert_eq!(dates("0 9 L-30 * *", 3), "01-01 03-01 05-01");
    assert_eq!(dates("0 9 L,L-1,15 * *", 3), "01-15 01-30 01-31");
    // 28 March 2027 is a Sunday.
    assert_eq!(dates("0 0 9 L-3W * ?", 3), "01-28 02-25 03-29");
    assert_refused("0 9 L-31 * *", &["0 to 30"]);
    assert_refused("0 9 L-29 2 *", &["no date matches"]);
}

/// The first runs in Berlin on the night that skips 02:00 to 03:00, and on the one that repeats it.
fn around_changes(expression: &str) -> [String; 2] {
    ["2027-03-28T00:45+01:00", "2027-10-31T00:45+02:00"]
        .map(|start| matches(expression, "Europe/Berlin", start, "%R", 3))
}

#[test]
fn a_wildcard_follows_the_clock_however_it_is_spelled() {
    let listed = (0..24).map(|hour| hour.to_string()).collect::<Vec<_>>().join(",");
    for hours in ["*", "*/1", "/1", "0/1", "0-23", "0-23/1", "5-4", "0-11,12-23", &listed] {
        let expected = ["01:00 03:00 04:00", "01:00 02:00 02:00"];
        assert_eq!(around_changes(&format!("0 0 {hours} * * ?")), expected, "{hours}");
    }
    for hours in ["*/2", "0/2", "0-23/2", "0-22/2"] {
        let expected = ["04:00 06:00 08:00", "02:00 02:00 04:00"];
        assert_eq!(around_changes(&format!("0 {hours} * * *")), expected, "{hours}");
    }
}

#[test]
fn a_stated_time_runs_once_however_it_is_spelled() {
    for hours in ["2,14", "2/12", "2-14/12", "2-23/12", "14-2/12"] {
        let expected = ["03:00 14:30 02:30", "02:30 14:30 02:30"];
        assert_eq!(around_changes(&format!("30 {hours} * * *")), expected, "{hours}");
    }
    assert_eq!(around_changes("10/30 2 * * *"), ["03:00 02:10 02:40", "02:10 02:40 02:10"]);
    // From the last second before the gap, and from within the second pass.
    let next = |start| matches("30 2 * * *", "Europe/Berlin", start, "%d %R", 1);
    assert_eq!(next("2027-03-28T01:59:59+01:00"), "28 03:00");
    assert_eq!(next("2027-10-31T02:10+01:00"), "01 02:30");
}

#[test]
fn mistakes_name_their_field() {
    assert_refused("60 * * * *", &["minute `60`", "0 to 59"]);
    assert_refused("0 0 * * MONDAY", &["weekday `MONDAY`", "`SUN`"]);
    assert_refused("0 0 * * L", &["weekday `L`"]);
    assert_refused("0 0 * * 5#6", &["1 to 5"]);
    assert_refused("*/0 * * * *", &["1 to 60"]);
    assert_refused("0, * * * *", &["minute ``"]);
    assert_refused("@reboot", &["five fields"]);
}

fn random_field(rng: &mut Rng, first: u8, last: u8, extras: &[&str]) -> String {
    let entries = (0..[1, 1, 1, 2, 3][rng.usize(..5)]).map(|_| {
        let (start, step) = (rng.u8(first..=last), rng.u8(1..=last - first));
        let end = rng.u8(start..=last);
        match rng.u8(..10) {
            0 | 1 => "*".to_owned(),
            2 => format!("*/{step}"),
            3 => format!("{start}/{step}"),
            4 => format!("{start}-{end}"),
            5 => format!("{start}-{end}/{step}"),
            6 | 7 if !extras.is_empty() => {
                extras[rng.usize(..extras.len())].replace('_', &start.to_string())
            }
            _ => start.to_string(),
        }
    });
    entries.collect::<Vec<_>>().join(",")
}

#[test]
fn random_expressions_agree_with_croner() {
    let parser = CronParser::builder()
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .sloppy_ranges(true)
        .year(Year::Disallowed)
        .build();
    let (mut rng, mut compared) = (Rng::with_seed(1), 0);
    for _ in 0..1500 {
        let fields = [
            if rng.bool() { random_field(&mut rng, 0, 59, &[]) } else { String::new() },
            random_field(&mut rng, 0, 59, &["/7"]),
            random_field(&mut rng, 0, 23, &[]),
            random_field(&mut rng, 1, 31, &["L", "LW", "_W", "?"]),
            random_field(&mut rng, 1, 12, &["feb", "MAR-OCT/2"]),
            random_field(&mut rng, 0, 7, &["_L", "_#L", "_#2", "_#5", "?", "TUE-SUN", "1-5#1"]),
        ];
        let both = if rng.u8(..4) == 0 { "+" } else { "" };
        let text = format!("{} {both}{}", fields[..5].join(" "), fields[5]);
        let theirs = parser.parse(&text).unwrap_or_else(|error| panic!("{text}: {error}"));
        let ours = match parse_cron(&text) {
            Err(error) if error.contains("both day fields") || error.contains("no date") => {
                continue;
            }
            parsed => parsed.unwrap(),
        };
        let mut time = Timestamp::from_second(rng.i64(1_500_000_000..2_500_000_000)).unwrap();
        for _ in 0..4 {
            let expected =
                theirs.find_next_occurrence(&time.to_zoned_datetime(TimeZone::UTC), false);
            let found = ours.after(time, &TimeZone::UTC).unwrap();
            assert_eq!(found, expected.unwrap().timestamp(), "`{text}` after {time}");
            time = found + jiff::SignedDuration::from_secs(rng.i64(0..2) * rng.i64(0..400_000));
        }
        compared += 1;
    }
    assert!(compared > 1000, "{compared}");
}

#[test]
fn no_text_panics() {
    let pieces =
        ["*", "/", "-", ",", "#", "L", "W", "?", "+", "0", "7", "31", "59", "127", "é", "SUN"];
    let mut rng = Rng::with_seed(2);
    let accepted = (0..20_000).filter(|_| {
        let mut fields = ["0", "0", "0", "*", "*", "*"].map(str::to_owned);
        fields[rng.usize(..6)] = (0..rng.u8(1..6)).map(|_| pieces[rng.usize(..16)]).collect();
        parse_cron(&fields.join(" ")).is_ok()
    });
    assert!(accepted.count() > 500);
}
