//! Claims that stay pending on purpose.

use crate::{Code, GroupKind, Id, Lookup, Object, Query, View};

const LATE: &str = "WaitForFirstConsumer";

/// Whether `object` is a claim that its class will not bind before a Pod uses it, and no Pod does yet.
pub(crate) fn awaits_first_consumer(object: &Object, view: &dyn View) -> bool {
    if *object.id().kind() != GroupKind::of("", "PersistentVolumeClaim") {
        return false;
    }
    let claim = object.value();
    let is_used = claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_string();
    let is_late = |class: &str| {
        let class = view.get(&Id::new(GroupKind::of("storage.k8s.io", "StorageClass"), None, class));
        match class {
            Lookup::Found(class) => class.value()["volumeBindingMode"] == LATE,
            // Few may read classes, and the controller says the same in an Event.
            Lookup::Unavailable(cause) if cause.code == Code::Forbidden => {
                let events =
                    view.select(&Query::new(GroupKind::EVENT, object.id().namespace())).unwrap_or_default();
                let mut events =
                    events.iter().filter(|event| event.json().contains(LATE)).map(|event| event.value());
                events.any(|event| event["reason"] == LATE && event["involvedObject"]["uid"] == object.uid())
            }
            _ => false,
        }
    };
    !is_used
        && claim["spec"]["volumeName"].is_null()
        && claim["spec"]["storageClassName"].as_str().is_some_and(is_late)
}
