//! Places times on a timeline. A job may work for a second and wait for a day, so if a wait was
//! longer than all the work, the waits are drawn shorter than they were.

use std::time::SystemTime;

use crate::dashboard::view::text::between;

/// From a start to an end.
pub type Stretch = (SystemTime, SystemTime);

/// The most that one idle stretch takes, as a share of all the time worked.
const IDLE_SHARE: f64 = 0.3;

pub struct Scale {
    /// Stretches that follow each other, each with the seconds that it is drawn as.
    parts: Vec<(Stretch, f64)>,
}

impl Scale {
    pub fn new((start, end): Stretch, mut work: Vec<Stretch>) -> Self {
        work.sort_unstable();
        let (mut stretches, mut reached) = (Vec::new(), start);
        for (from, to) in work.into_iter().chain([(end, end)]) {
            let from = from.max(reached);
            stretches.push(((reached, from), false));
            reached = to.max(from);
            stretches.push(((from, reached), true));
        }
        let worked = stretches.iter().filter(|(_, is_work)| *is_work);
        let worked: f64 = worked.map(|(stretch, _)| seconds(*stretch)).sum();
        let is_long = |(stretch, _): &(Stretch, bool)| seconds(*stretch) > worked.max(1.0);
        let is_crowded = worked > 0.0 && stretches.iter().any(is_long);
        let longest = if is_crowded { worked * IDLE_SHARE } else { f64::INFINITY };
        let part = |(stretch, is_work)| {
            (stretch, if is_work { seconds(stretch) } else { seconds(stretch).min(longest) })
        };
        Self { parts: stretches.into_iter().map(part).filter(|(_, drawn)| *drawn > 0.0).collect() }
    }

    /// How far along `time` is, from 0 to 100.
    pub fn percent(&self, time: SystemTime) -> f64 {
        let (mut before, mut all) = (0.0, 0.0);
        for (stretch, drawn) in &self.parts {
            before += drawn * (seconds((stretch.0, time)) / seconds(*stretch)).min(1.0);
            all += drawn;
        }
        if all > 0.0 { before / all * 100.0 } else { 0.0 }
    }

    /// The stretches that are drawn shorter.
    pub fn shortened(&self) -> impl Iterator<Item = Stretch> {
        let parts = self.parts.iter().filter(|(stretch, drawn)| *drawn < seconds(*stretch));
        parts.map(|(stretch, _)| *stretch)
    }
}

fn seconds((from, to): Stretch) -> f64 {
    between(from, to).as_secs_f64()
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    fn at(seconds: u64) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(seconds)
    }

    #[test]
    fn a_long_wait_leaves_room_for_the_work() {
        let work = vec![(at(9000), at(9005)), (at(0), at(5)), (at(1), at(2))];
        let scale = Scale::new((at(0), at(9005)), work);
        let places = [0, 5, 9000, 9005].map(|time| scale.percent(at(time)).round());
        assert_eq!(places, [0.0, 38.0, 62.0, 100.0]);
        assert_eq!(scale.shortened().collect::<Vec<_>>(), [(at(5), at(9000))]);
    }

    #[test]
    fn without_work_or_without_a_long_wait_nothing_is_shortened() {
        assert_eq!(Scale::new((at(0), at(10)), vec![(at(4), at(10))]).percent(at(4)), 40.0);
        assert_eq!(Scale::new((at(0), at(10)), Vec::new()).percent(at(5)), 50.0);
        assert_eq!(Scale::new((at(7), at(7)), vec![(at(7), at(7))]).percent(at(7)), 0.0);
    }
}
