//! What no waiting can fix. The webhook denies it, and the reconciler checks it again.

use kube::ResourceExt;

use crate::{api::App, values::HALVES};

/// Helm's limit for the name of a release.
const NAME_LIMIT: usize = 53;

pub fn faults(app: &App, old: Option<&App>) -> Vec<String> {
    let (spec, length) = (&app.spec, app.name_any().len());
    let mut faults = Vec::new();
    if length > NAME_LIMIT {
        faults.push(format!("metadata.name has {length} characters; the limit is {NAME_LIMIT}"));
    }
    let kubeconfig = spec.kube_config.secret.as_ref().filter(|secret| secret.is_set());
    if !spec.kube_config.in_cluster && kubeconfig.is_none() {
        faults.push("spec.kubeConfig.secret must be set when inCluster is false".to_owned());
    }
    if let Some(old) = old.filter(|old| old.spec.namespace != spec.namespace) {
        faults.push(format!("spec.namespace cannot be changed from {}", old.spec.namespace));
    }

    let mut references = vec![("kubeConfig.secret".to_owned(), kubeconfig)];
    for (layer, config) in [("config", &spec.config), ("userConfig", &spec.user_config)] {
        let get = |kind| config.as_ref()?.get(kind);
        references.extend(HALVES.map(|(kind, half)| (format!("{layer}.{half}"), get(kind))));
    }
    let extras = spec.extra_configs.iter().flatten().enumerate();
    references
        .extend(extras.map(|(index, extra)| (format!("extraConfigs[{index}]"), Some(&extra.reference))));
    references.retain(|(_, to)| to.is_some_and(|to| to.is_set() && to.namespace.is_empty()));
    faults.extend(references.iter().map(|(field, _)| format!("spec.{field} has a name but no namespace")));
    faults
}
