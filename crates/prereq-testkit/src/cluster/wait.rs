//! Waiting on watches.

use super::{Cluster, Kind, RETRY_INTERVAL, items, text, watch::Watch};
use crate::{Error, Result};
use serde_json::Value;
use std::collections::BTreeMap;

const OBJECTS_SHOWN: usize = 5;

/// What exists, by namespace and name.
type Objects = BTreeMap<(String, String), Value>;

/// The entry of `status.conditions` that has this type.
pub fn condition<'a>(object: &'a Value, condition_type: &str) -> Option<&'a Value> {
    items(object, "/status/conditions").iter().find(|condition| condition["type"] == condition_type)
}

/// A condition is out of date if it says that it describes an earlier generation.
fn has_current(object: &Value, condition_type: &str, field: &str, value: &str) -> bool {
    condition(object, condition_type).is_some_and(|condition| {
        let observed = condition["observedGeneration"].as_i64();
        condition[field] == value
            && (observed.is_none() || observed >= object["metadata"]["generation"].as_i64())
    })
}

impl Cluster {
    /// Waits until the object exists and `predicate` holds, and returns that revision.
    ///
    /// The predicate sees the current revision and then each later one. The kind need not be served yet.
    /// On a timeout, the error shows the last revision seen.
    pub async fn wait_for(
        &self,
        kind: Kind<'_>,
        namespace: &str,
        name: &str,
        predicate: impl FnMut(&Value) -> bool,
    ) -> Result<Value> {
        self.wait_for_object(kind, namespace, name, "to pass the test", predicate).await
    }

    /// Waits until the object exists.
    pub async fn wait_until_exists(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result<Value> {
        self.wait_for_object(kind, namespace, name, "to exist", |_| true).await
    }

    /// Waits until a condition has `status` (`"True"`, `"False"` or `"Unknown"`), and returns the object.
    /// A condition whose `observedGeneration` is behind the object does not count.
    pub async fn wait_for_condition(
        &self,
        kind: Kind<'_>,
        namespace: &str,
        name: &str,
        condition_type: &str,
        status: &str,
    ) -> Result<Value> {
        let goal = format!("to have {condition_type}={status}");
        let reached = |object: &Value| has_current(object, condition_type, "status", status);
        self.wait_for_object(kind, namespace, name, &goal, reached).await
    }

    /// Waits until a condition has `reason`, and returns the object.
    /// A condition whose `observedGeneration` is behind the object does not count.
    pub async fn wait_for_reason(
        &self,
        kind: Kind<'_>,
        namespace: &str,
        name: &str,
        condition_type: &str,
        reason: &str,
    ) -> Result<Value> {
        let goal = format!("to have {condition_type} with reason {reason}");
        let reached = |object: &Value| has_current(object, condition_type, "reason", reason);
        self.wait_for_object(kind, namespace, name, &goal, reached).await
    }

    /// Waits until the object does not exist.
    pub async fn wait_until_gone(&self, kind: Kind<'_>, namespace: &str, name: &str) -> Result {
        self.wait(kind, namespace, Some(name), "to be gone", |objects| objects.is_empty().then_some(())).await
    }

    /// Waits until `predicate` holds for the objects of a kind in `namespace` (in all namespaces if that
    /// is empty), and returns them. This is for Events and other objects whose names are not known.
    pub async fn wait_for_list(
        &self,
        kind: Kind<'_>,
        namespace: &str,
        mut predicate: impl FnMut(&[&Value]) -> bool,
    ) -> Result<Vec<Value>> {
        self.wait(kind, namespace, None, "to pass the test", |objects| {
            predicate(&objects.values().collect::<Vec<_>>()).then(|| objects.values().cloned().collect())
        })
        .await
    }

    async fn wait_for_object(
        &self,
        kind: Kind<'_>,
        namespace: &str,
        name: &str,
        goal: &str,
        mut predicate: impl FnMut(&Value) -> bool,
    ) -> Result<Value> {
        let reached = |objects: &Objects| objects.values().find(|object| predicate(object)).cloned();
        self.wait(kind, namespace, Some(name), goal, reached).await
    }

    async fn wait<T>(
        &self,
        kind: Kind<'_>,
        namespace: &str,
        name: Option<&str>,
        goal: &str,
        mut reached: impl FnMut(&Objects) -> Option<T>,
    ) -> Result<T> {
        let mut seen: Result<Objects, String> = Err("no answer from the server".to_owned());
        let follow = async {
            loop {
                let start = Watch::start(self, kind, namespace, name).await;
                match async { follow(start?, &mut seen, &mut reached).await }.await {
                    Err(error) if passes_with_time(&error) => seen = Err(error.to_string()),
                    result => return result,
                }
                tokio::time::sleep(RETRY_INTERVAL).await;
            }
        };
        let outcome = tokio::time::timeout(self.timeout, follow).await;
        outcome.unwrap_or_else(|_| {
            let last_seen = seen.map_or_else(|error| error, |objects| describe(objects.values()));
            let waiting_for = format!("{kind} {namespace}/{} {goal}", name.unwrap_or("*"));
            Err(Error::timeout(waiting_for, self.timeout, last_seen))
        })
    }
}

async fn follow<T>(
    (listed, mut watch): (Vec<Value>, Watch),
    seen: &mut Result<Objects, String>,
    reached: &mut impl FnMut(&Objects) -> Option<T>,
) -> Result<T> {
    let key =
        |object: &Value| (text(object, "/metadata/namespace").into(), text(object, "/metadata/name").into());
    *seen = Ok(listed.into_iter().map(|object| (key(&object), object)).collect());
    let objects = seen.as_mut().expect("it was just set");
    loop {
        if let Some(outcome) = reached(objects) {
            return Ok(outcome);
        }
        let revision = watch.next().await?;
        if revision.deleted {
            objects.remove(&key(&revision.object));
        } else {
            objects.insert(key(&revision.object), revision.object);
        }
    }
}

/// A kind that comes later, an expired watch or a server that restarts.
fn passes_with_time(error: &Error) -> bool {
    matches!(error, Error::NotServed(_) | Error::Transport { .. })
        || matches!(error.code(), Some(404 | 410 | 429 | 500..))
}

/// Objects for a failure message.
pub(super) fn describe<'a>(objects: impl ExactSizeIterator<Item = &'a Value>) -> String {
    let count = objects.len();
    let shown: Vec<String> =
        objects.take(OBJECTS_SHOWN).map(|object| format!("{:#}", redact(object))).collect();
    match count {
        0 => "it does not exist".to_owned(),
        1..=OBJECTS_SHOWN => shown.join("\n"),
        _ => format!("{}\nand {} more", shown.join("\n"), count - OBJECTS_SHOWN),
    }
}

/// The object without its managed fields and, if it is a Secret, without its values.
pub(super) fn redact(object: &Value) -> Value {
    let mut shown = object.clone();
    if let Some(metadata) = shown["metadata"].as_object_mut() {
        metadata.remove("managedFields");
    }
    if Kind::of(object) == Kind::SECRET {
        // kubectl and other tools copy the data into annotations.
        for pointer in ["/data", "/stringData", "/metadata/annotations"] {
            let map = shown.pointer_mut(pointer).and_then(Value::as_object_mut);
            map.into_iter().flatten().for_each(|(_, value)| *value = "(hidden)".into());
        }
    }
    shown
}
