//! How replicas agree on who writes.

use std::time::Duration;

use smol_str::SmolStr;

/// An election on Leases, for [`Operator::leader_election`](crate::Operator::leader_election).
///
/// Every replica watches and reconciles, so a standby is warm. Only the holder of a Lease writes and runs
/// tasks, and it stops by its own clock well before another replica may take the Lease.
#[derive(Clone, Debug)]
#[must_use]
pub struct Election {
    pub(crate) namespace: SmolStr,
    pub(crate) shards: usize,
    pub(crate) duration: Duration,
}

impl Election {
    /// The most shards that an operator can have.
    pub const MAX_SHARDS: usize = 64;

    /// An election on one Lease in `namespace`, named after the operator.
    pub fn new(namespace: &str) -> Self {
        Self { namespace: namespace.into(), shards: 1, duration: Duration::from_secs(15) }
    }

    /// Splits the resources by namespace into this many shards, each with a Lease, which the replicas share
    /// out evenly. Replicas with another number wait until those with this one have stopped.
    ///
    /// # Panics
    ///
    /// Unless it is from 1 to [`MAX_SHARDS`](Self::MAX_SHARDS).
    pub fn shards(self, shards: usize) -> Self {
        assert!((1..=Self::MAX_SHARDS).contains(&shards), "{shards} is not a possible number of shards");
        Self { shards, ..self }
    }

    /// How long a Lease that is not renewed stays its holder's, and so how long a crash stalls its resources.
    /// It counts in whole seconds, from 1 to an hour. The default is 15 seconds.
    pub fn lease_duration(self, duration: Duration) -> Self {
        Self { duration: Duration::from_secs(duration.as_secs().clamp(1, 3600)), ..self }
    }

    /// The time between rounds of renewing and claiming.
    pub(crate) fn interval(&self) -> Duration {
        self.duration / 8
    }

    /// How long after it began a renewal a leader may write. The rest of the duration is for requests that
    /// are under way, and for clocks that run at different speeds.
    pub(crate) fn reign(&self) -> Duration {
        self.duration * 2 / 3
    }
}
