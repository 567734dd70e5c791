//! Watches the whole cluster as its administrator, and hands each revision to the judge of its namespace.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
    time::Duration,
};

use anyhow::{Result, bail};
use futures::{StreamExt, future::join_all};
use http::Request;
use kube::{Client, core::WatchEvent};
use serde_json::Value;
use tokio::sync::watch;

use crate::{
    judge::{Judge, check_shown},
    subject::{Kind, SUBJECTS, items, key_of, text},
};

const EVENT: Kind = Kind::new("v1", "Event", "events");
/// Shorter than an operator's backoff comes to be, so that the observer is back first after a restart.
const RETRY: Duration = Duration::from_millis(200);

pub struct Observer {
    client: Client,
    upheavals: watch::Receiver<usize>,
    /// By namespace.
    judges: RefCell<HashMap<String, Rc<RefCell<Judge>>>>,
    /// The resource version that each kind has been followed to.
    positions: RefCell<BTreeMap<Kind, u64>>,
}

pub fn version(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"]).parse().unwrap_or_default()
}

impl Observer {
    pub fn new(client: Client, upheavals: watch::Receiver<usize>) -> Self {
        Self { client, upheavals, judges: RefCell::default(), positions: RefCell::default() }
    }

    pub fn add(&self, namespace: String, judge: Rc<RefCell<Judge>>) {
        self.judges.borrow_mut().insert(namespace, judge);
    }

    pub fn has_seen(&self, kind: Kind, object: &Value) -> bool {
        self.positions.borrow().get(&kind).is_some_and(|position| *position >= version(object))
    }

    pub async fn run(&self) {
        let kinds = SUBJECTS.iter().flat_map(|subject| subject.cast().kinds).copied().chain([EVENT]);
        let follow = |kind| async move {
            let mut upheavals = self.upheavals.clone();
            loop {
                // A watch can outlive its CRD, and then says nothing of the next.
                tokio::select! {
                    _ = self.follow(kind) => tokio::time::sleep(RETRY).await,
                    Ok(()) = upheavals.changed() => {}
                }
            }
        };
        join_all(kinds.collect::<BTreeSet<_>>().into_iter().map(follow)).await;
    }

    /// Lists, and watches until that fails.
    async fn follow(&self, kind: Kind) -> Result<()> {
        let get = |query: String| Request::get(kind.path(None) + &query).body(Vec::new());
        let list: Value = self.client.request(get(String::new())?).await?;
        self.replace(kind, &list);
        let from = get(format!("?watch=true&timeoutSeconds=3600&resourceVersion={}", version(&list)))?;
        let mut events = self.client.request_events::<Value>(from).await?.boxed_local();
        while let Some(event) = events.next().await {
            let (object, exists) = match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, true),
                WatchEvent::Deleted(object) => (object, false),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(status) => bail!("the watch has ended with {}", status.code),
            };
            self.positions.borrow_mut().insert(kind, version(&object));
            self.hand_over(kind, object, exists);
        }
        Ok(())
    }

    fn replace(&self, kind: Kind, list: &Value) {
        let listed = items(&list["items"]);
        let name =
            |object: &'_ Value| ["namespace", "name"].map(|it| text(&object["metadata"][it]).to_owned());
        let names: BTreeSet<_> = listed.iter().map(name).collect();
        for judge in self.judges.borrow().values() {
            let is_gone = |object: &&Value| object["kind"] == kind.name && !names.contains(&name(object));
            let gone: Vec<String> = judge.borrow().objects.values().filter(is_gone).map(key_of).collect();
            for key in gone {
                judge.borrow_mut().observe(&key, None);
            }
        }
        for object in listed {
            self.hand_over(kind, object.clone(), true);
        }
        self.positions.borrow_mut().insert(kind, version(list));
    }

    fn hand_over(&self, kind: Kind, mut object: Value, exists: bool) {
        let judges = self.judges.borrow();
        let Some(judge) = judges.get(text(&object["metadata"]["namespace"])) else { return };
        let mut judge = judge.borrow_mut();
        (object["apiVersion"], object["kind"]) = (kind.api_version.into(), kind.name.into());
        let key = key_of(&object);
        let is_furniture = matches!(&*key, "ConfigMap/kube-root-ca.crt" | "ServiceAccount/default");
        if kind == EVENT {
            judge.note(check_shown("an Event", &object.to_string()));
        } else if !is_furniture && (!exists || judge.objects.get(&key).map(version) != Some(version(&object)))
        {
            judge.observe(&key, exists.then_some(object));
        }
    }
}
