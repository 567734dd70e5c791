//! Which resources this replica writes for. It runs all the others too, and so is ready to take them over.

use prereq_core::{Digest, Id};

use super::{Engine, Key};

/// The resources of some namespaces, led by the holder of one Lease.
pub(crate) type Shard = usize;

impl Engine {
    /// Replicas of different releases must agree on this.
    pub(super) fn shard_of(&self, resource: &Id) -> Shard {
        if self.leads.len() == 1 {
            return 0;
        }
        let [a, b, c, d, ..] =
            *Digest::of_bytes(resource.namespace().unwrap_or_default().as_bytes()).as_bytes();
        u32::from_be_bytes([a, b, c, d]) as usize % self.leads.len()
    }

    pub(super) fn leads(&self, resource: &Id) -> bool {
        self.leads[self.shard_of(resource)]
    }

    pub(crate) fn set_leading(&mut self, shard: Shard, is_leading: bool) {
        if std::mem::replace(&mut self.leads[shard], is_leading) == is_leading {
            return;
        }
        self.recall(shard, is_leading);
        let members = self.keys.iter().filter(|(id, _)| self.shard_of(id) == shard);
        let mut members: Vec<Key> = members.map(|(_, key)| *key).collect();
        members.sort_unstable();
        for key in members {
            self.replace_calls(key, Vec::new(), false);
            self.resources.get_mut(&key).expect("keys go with their resource").forget_writes();
            if is_leading {
                self.wake(key, "becoming its leader");
            }
        }
    }
}
