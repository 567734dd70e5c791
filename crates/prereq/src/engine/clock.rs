//! The time as the driver last gave it, and the resources that wait for a moment.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Engine, Key};

pub(super) struct Clock {
    pub(super) now: Timestamp,
    alarms: BTreeSet<(Timestamp, Key)>,
}

impl Clock {
    pub(super) fn at(now: Timestamp) -> Self {
        Self { now, alarms: BTreeSet::new() }
    }
}

impl Engine {
    /// Moves the clock, and wakes those whose moment has come.
    pub(crate) fn set_time(&mut self, now: Timestamp) {
        self.clock.now = now;
        while let Some(&(_, key)) = self.clock.alarms.first().filter(|(moment, _)| *moment <= now) {
            self.set_alarm(key, None);
            self.wake(key, "the clock");
        }
    }

    pub(crate) fn next_alarm(&self) -> Option<Timestamp> {
        self.clock.alarms.first().map(|(moment, _)| *moment)
    }

    pub(super) fn set_alarm(&mut self, key: Key, moment: Option<Timestamp>) {
        let resource = self.resources.get_mut(&key).expect("alarms go with their resource");
        if let Some(old) = std::mem::replace(&mut resource.alarm, moment) {
            self.clock.alarms.remove(&(old, key));
        }
        self.clock.alarms.extend(moment.map(|moment| (moment, key)));
    }
}
