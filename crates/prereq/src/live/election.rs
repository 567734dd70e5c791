//! Claims, renews and releases Leases, and opens a term for each that is safely ours.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::sync::{oneshot, watch};

use super::{
    jittered,
    leases::{Leases, Role},
    server::Server,
    term::{Deadline, Term, Terms},
};
use crate::{Election, engine::Shard};

/// The pause before a round that has something to finish.
const HURRY: Duration = Duration::from_millis(50);

enum State {
    Following,
    /// The Lease is ours. A list made after that has yet to show that no replica counts shards differently.
    Claimed(Deadline),
    Leading(Arc<Term>),
    /// The Lease is released when the writes of this closed term have ended.
    Draining(Arc<Term>),
}

struct Elector {
    election: Election,
    leases: Leases,
    shards: Vec<State>,
    terms: watch::Sender<Terms>,
    is_leaving: bool,
}

/// Takes part until told to `leave`, and then releases what it holds.
pub(super) async fn run(
    server: Arc<Server>,
    election: Election,
    terms: watch::Sender<Terms>,
    mut leave: oneshot::Receiver<()>,
) {
    let leases = Leases::new(server, &election);
    let shards = (0..election.shards).map(|_| State::Following).collect();
    let mut elector = Elector { election, leases, shards, terms, is_leaving: false };
    loop {
        elector.round().await;
        let is_unfinished = |state: &State| matches!(state, State::Claimed(_) | State::Draining(_));
        let is_in_hurry = elector.leases.is_current() && elector.shards.iter().any(is_unfinished);
        let pause = if is_in_hurry { HURRY } else { jittered(elector.election.interval()) };
        if tokio::time::timeout(pause, &mut leave).await.is_ok() {
            break;
        }
    }
    elector.is_leaving = true;
    elector.round().await;
    while elector.leases.is_current() && elector.shards.iter().any(|state| !matches!(state, State::Following))
    {
        tokio::time::sleep(HURRY).await;
        elector.round().await;
    }
}

impl Elector {
    async fn round(&mut self) {
        self.leases.list().await;
        if self.leases.is_current() {
            let (this, states) = (&*self, self.shards.iter().enumerate());
            let members = self.leases.members();
            let is_wanted = |shard: Shard| {
                let is_mine = |member: &&str| *member == self.leases.identity();
                // With one shard there are no members, and whoever has the Lease keeps it.
                !self.is_leaving
                    && (self.shards.len() == 1 || members.iter().cycle().nth(shard).is_some_and(is_mine))
            };
            let steps = join_all(states.map(|(shard, state)| this.step(shard, state, is_wanted(shard))));
            (self.shards, ()) = tokio::join!(steps, self.keep_membership());
        }
        let term = |state: &State| match state {
            State::Leading(term) if term.is_open() => Some(Arc::clone(term)),
            _ => None,
        };
        self.terms.send_replace(self.shards.iter().map(term).collect());
    }

    async fn keep_membership(&self) {
        if self.is_leaving {
            self.leases.delete(Role::Member).await;
        } else if self.shards.len() > 1 {
            tokio::join!(self.leases.hold(Role::Member), self.leases.delete_dead_members());
        }
    }

    async fn step(&self, shard: Shard, state: &State, is_wanted: bool) -> State {
        let (leases, role) = (&self.leases, Role::Shard(shard));
        let is_mine = leases.is_mine(role);
        let deadline = Deadline::after(self.election.reign());
        let may_begin = is_wanted && !leases.has_rival();
        match state {
            State::Leading(term) if is_wanted && is_mine && term.is_open() => {
                if leases.hold(role).await {
                    term.extend(deadline);
                }
                State::Leading(Arc::clone(term))
            }
            State::Leading(term) => {
                term.close();
                State::Draining(Arc::clone(term))
            }
            State::Draining(term) if is_mine && Arc::strong_count(term) > 1 => {
                State::Draining(Arc::clone(term))
            }
            State::Claimed(deadline) if may_begin && is_mine && !deadline.has_passed() => {
                State::Leading(Term::until(*deadline))
            }
            _ if may_begin && leases.is_free(role) && leases.hold(role).await => State::Claimed(deadline),
            _ => {
                if is_mine && !may_begin {
                    leases.release(role).await;
                }
                State::Following
            }
        }
    }
}
