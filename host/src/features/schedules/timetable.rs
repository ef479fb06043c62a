//! When a schedule is due.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use drover_protocol::{Code, Error, Millis, Result};
use jiff::Timestamp;
use jiff::tz::TimeZone;

pub struct Timetable {
    cron: Cron,
    zone: TimeZone,
}

fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::Usage, format!("that timetable can't be used: {cause}"))
        .hint("give minute, hour, day, month and weekday, in quotes: '30 6 * * mon-fri'")
}

impl Timetable {
    /// As with cron, a fixed time that a change of the clocks skips or repeats still happens once.
    pub fn new(cron: &str, zone: &str) -> Result<Self> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let parser = parser.sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let unknown = |_| {
            Error::new(Code::Usage, format!("the host's machine knows no time zone {zone:?}"))
                .hint("write it like Europe/Berlin or UTC; if that fails too, install tzdata there")
        };
        Ok(Self { cron: parser.parse(cron).map_err(unusable)?, zone: TimeZone::get(zone).map_err(unknown)? })
    }

    pub fn next_after(&self, now: Millis) -> Result<Millis> {
        let from =
            Timestamp::from_second((now / 1000).cast_signed()).map_err(unusable)?.to_zoned_datetime(self.zone.clone());
        let next = self.cron.find_next_occurrence(&from, false).map_err(|_| unusable("that time never comes"))?;
        Ok(next.timestamp().as_millisecond().cast_unsigned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The next two times, in UTC.
    fn after(cron: &str, from: &str) -> [String; 2] {
        let timetable = Timetable::new(cron, "Europe/Berlin").unwrap();
        let mut at = from.parse::<Timestamp>().unwrap().as_millisecond().cast_unsigned();
        [(); 2].map(|()| {
            at = timetable.next_after(at).unwrap();
            Timestamp::from_millisecond(at.cast_signed()).unwrap().to_string()
        })
    }

    #[test]
    fn a_time_is_that_of_its_zone_and_comes_once_when_the_clocks_change() {
        assert_eq!(
            after("30 6 * * mon-fri", "2027-01-01T05:30:00.5Z"),
            ["2027-01-04T05:30:00Z", "2027-01-05T05:30:00Z"]
        );
        assert_eq!(after("30 2 * * *", "2027-03-27T12:00:00Z"), ["2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"]);
        assert_eq!(after("30 2 * * *", "2027-10-30T12:00:00Z"), ["2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"]);
        assert_eq!(after("@daily", "2027-06-01T00:00:00Z"), ["2027-06-01T22:00:00Z", "2027-06-02T22:00:00Z"]);
    }

    #[test]
    fn a_timetable_that_is_wrong_or_never_due_is_refused() {
        let wrong = [
            ("", "UTC"),
            ("* * * *", "UTC"),
            ("* * * * * *", "UTC"),
            ("61 * * * *", "UTC"),
            ("0 0 30 2 *", "UTC"),
            ("@daily", "Mars/Olympus"),
        ];
        for (cron, zone) in wrong {
            assert_eq!(
                Timetable::new(cron, zone).and_then(|it| it.next_after(0)).unwrap_err().code,
                Code::Usage,
                "{cron}"
            );
        }
    }
}
