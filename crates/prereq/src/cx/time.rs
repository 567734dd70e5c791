//! Reads of a moment in time.

use jiff::Timestamp;

use super::Cx;
use crate::Read;

impl Cx<'_> {
    /// Met from `moment` on. The reconciler runs again when it comes.
    pub fn after(&self, moment: Timestamp) -> Read<()> {
        if self.has_come(moment) { Read::met(()) } else { Read::unmet(format!("waiting until {moment}")) }
    }

    /// Met until `moment`. The reconciler runs again when it comes.
    pub fn before(&self, moment: Timestamp) -> Read<()> {
        if self.has_come(moment) { Read::unmet(format!("expired at {moment}")) } else { Read::met(()) }
    }

    pub(crate) fn has_come(&self, moment: Timestamp) -> bool {
        let has_come = self.world.now >= moment;
        if !has_come {
            let alarm = &mut self.run.borrow_mut().alarm;
            *alarm = Some(alarm.map_or(moment, |other| other.min(moment)));
        }
        has_come
    }
}
