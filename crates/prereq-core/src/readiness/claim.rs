//! Claims that stay pending on purpose.

use crate::{GroupKind, Id, Lookup, Object, View};

/// Whether `object` is a claim that its class will not bind before a Pod uses it, and no Pod does yet.
pub(crate) fn awaits_first_consumer(object: &Object, view: &dyn View) -> bool {
    if *object.id().kind() != GroupKind::of("", "PersistentVolumeClaim") {
        return false;
    }
    let claim = object.value();
    let is_used = claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_string();
    let is_late = |class: &str| {
        let class = view.get(&Id::new(GroupKind::of("storage.k8s.io", "StorageClass"), None, class));
        matches!(class, Lookup::Found(class) if class.value()["volumeBindingMode"] == "WaitForFirstConsumer")
    };
    !is_used
        && claim["spec"]["volumeName"].is_null()
        && claim["spec"]["storageClassName"].as_str().is_some_and(is_late)
}
