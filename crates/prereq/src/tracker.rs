//! The reads and wake-ups alone, for an operator that is built on something else.

use std::{any::Any, marker::PhantomData, sync::Arc, time::Duration};

use foldhash::HashMap;
use futures::Stream;
use kube::Client;
use prereq_core::{Cause, Code, Id, Object};
use tokio::sync::{mpsc, watch};

use crate::{Cx, Kind, Operator, Read, Reconciler, Running};

/// How long [`Tracker::get`] waits for the caches.
const PATIENCE: Duration = Duration::from_secs(5);

type Answer<T> = Result<T, Vec<Cause>>;

/// Tracks the dependencies of every `K`, and writes nothing.
///
/// It gives an existing async reconciler the reads of a [`Cx`] with no watch wiring: ask it with
/// [`get`](Self::get), and reconcile again whatever its stream of wake-ups names. It stops when dropped.
pub struct Tracker<K, T> {
    entries: watch::Sender<HashMap<Id, Entry<T>>>,
    _running: Running,
    resource: PhantomData<fn(&K)>,
}

struct Entry<T> {
    uid: String,
    resource_version: String,
    answer: Answer<T>,
    /// Whether somebody may be acting on this answer, and so has to hear of the next.
    is_told: bool,
}

impl<T> Entry<T> {
    fn is_for<K: Kind>(&self, resource: &K) -> bool {
        let metadata = resource.meta();
        let wanted = metadata.resource_version.as_deref().unwrap_or_default();
        let versions = self.resource_version.parse::<u64>().ok().zip(wanted.parse().ok());
        metadata.uid.as_deref() == Some(&self.uid)
            && versions.map_or(self.resource_version == wanted, |(seen, wanted)| seen >= wanted)
    }
}

impl<K: Kind, T: Clone + PartialEq + Send + Sync + 'static> Tracker<K, T> {
    /// Starts on the current Tokio runtime, in these namespaces or, with none, in all. `needs` is a plain
    /// function under the same terms as a [reconciler](Reconciler::new). The stream names each resource whose
    /// answer has changed since it was last asked for.
    pub fn start(
        client: Client,
        namespaces: &[&str],
        needs: impl Fn(&Cx<'_>, &K) -> Read<T> + Send + Sync + 'static,
    ) -> (Self, impl Stream<Item = Id> + Send + Sync + 'static) {
        let entries = watch::Sender::new(HashMap::default());
        // It holds no more than one id for each call of `get`.
        let (wake, mut woken) = mpsc::unbounded_channel();
        let mut reconciler = Reconciler::new(move |cx, resource: &K| cx.answer(needs(cx, resource)));
        let shared = entries.clone();
        reconciler.observer = Some(Arc::new(move |object: &Object, answer| {
            shared.send_modify(|entries| {
                if record(entries, object, answer) {
                    drop(wake.send(object.id().clone()));
                }
            });
        }));
        let running = Operator::new("tracker").namespaces(namespaces).reconciler(reconciler).start(client);
        let wakeups = futures::stream::poll_fn(move |cx| woken.poll_recv(cx));
        (Self { entries, _running: running, resource: PhantomData }, wakeups)
    }

    /// What `needs` gives for this revision of `resource` or a later one, or every cause why it is held.
    ///
    /// Remove nothing for a cause that [is unknown](Cause::is_unknown). One such is given if the caches have
    /// no answer within five seconds; the wake-up then comes with the answer.
    pub async fn get(&self, resource: &K) -> Result<T, Vec<Cause>> {
        let metadata = resource.meta();
        let id = Id::new(
            K::group_kind(),
            metadata.namespace.as_deref(),
            metadata.name.as_deref().unwrap_or_default(),
        );
        let mut changes = self.entries.subscribe();
        let answered =
            changes.wait_for(|entries| entries.get(&id).is_some_and(|entry| entry.is_for(resource)));
        drop(tokio::time::timeout(PATIENCE, answered).await);

        let mut answer = Err(vec![Cause::about(Code::Loading, &id, "is still being evaluated")]);
        self.entries.send_if_modified(|entries| {
            if let Some(entry) = entries.get_mut(&id).filter(|entry| entry.is_for(resource)) {
                (answer, entry.is_told) = (entry.answer.clone(), true);
            } else {
                let (uid, resource_version) = (String::new(), String::new());
                entries.insert(id, Entry { uid, resource_version, answer: answer.clone(), is_told: true });
            }
            false
        });
        answer
    }
}

/// Returns whether somebody was told something else.
fn record<T: PartialEq + 'static>(
    entries: &mut HashMap<Id, Entry<T>>,
    object: &Object,
    answer: Option<Answer<Box<dyn Any>>>,
) -> bool {
    let old = entries.remove(object.id());
    let Some(answer) = answer else { return false };
    let answer = answer.map(|value| *value.downcast().expect("it is what `needs` gave"));
    let told = old.filter(|old| old.is_told).map(|old| old.answer == answer);
    let (uid, resource_version) = (object.uid().to_owned(), object.resource_version().to_owned());
    entries.insert(object.id().clone(), Entry { uid, resource_version, answer, is_told: told == Some(true) });
    told == Some(false)
}
