//! The names of kinds on a command line: `deploy`, `deployments.apps`, `Deployment`, `all`.

use std::collections::BTreeSet;

use anyhow::bail;
use prereq::Snapshot;
use prereq_core::{Catalog, GroupKind, Scope, suggest::nearest};
use serde_json::Value;

use crate::input::Set;

/// Short names for when there is neither a cluster nor a CRD to tell them.
const SHORT_NAMES: &str = "cm:ConfigMap ep:Endpoints ev:Event ns:Namespace no:Node pvc:PersistentVolumeClaim \
    pv:PersistentVolume po:Pod rc:ReplicationController sa:ServiceAccount svc:Service crd:CustomResourceDefinition \
    crds:CustomResourceDefinition ds:DaemonSet deploy:Deployment rs:ReplicaSet sts:StatefulSet \
    hpa:HorizontalPodAutoscaler cj:CronJob ing:Ingress netpol:NetworkPolicy pdb:PodDisruptionBudget pc:PriorityClass \
    sc:StorageClass cert:Certificate certs:Certificate gtw:Gateway ks:Kustomization hr:HelmRelease es:ExternalSecret";
/// The kinds of kubectl's category `all`.
const ALL: &str = "Pod ReplicationController Service DaemonSet Deployment ReplicaSet StatefulSet \
    HorizontalPodAutoscaler CronJob Job";

/// The kinds that can be named. Of two with one name, the earlier is meant.
pub struct Kinds(Vec<Named>);

struct Named {
    kind: GroupKind,
    scope: Scope,
    names: Vec<String>,
    categories: Vec<String>,
}

impl Kinds {
    /// Those that the cluster serves and those in `sets`; without a cluster, also those of the catalog.
    pub fn new(cluster: Option<&Snapshot>, sets: &[Set], catalog: &Catalog) -> Self {
        let served = cluster.into_iter().flat_map(Snapshot::resources).map(|resource| Named {
            kind: resource.kind().clone(),
            scope: resource.scope(),
            names: resource
                .names()
                .map(str::to_owned)
                .chain([resource.kind().kind().to_lowercase()])
                .collect(),
            categories: resource.categories().map(str::to_owned).collect(),
        });
        let written: BTreeSet<_> =
            sets.iter().flat_map(|set| set.files.kinds()).map(|(kind, _)| kind.clone()).collect();
        let ruled = if cluster.is_some() { Vec::new() } else { catalog.kinds() };
        let mut all: Vec<_> =
            served.chain(written.into_iter().chain(ruled).map(|kind| guess(kind, sets, catalog))).collect();
        all.sort_by_key(|named| !catalog.is_native(&named.kind));
        Self(all)
    }

    /// The kind that `written` names or, if `allow_category`, the kinds of such a category.
    pub fn find(&self, written: &str, allow_category: bool) -> anyhow::Result<Vec<(GroupKind, Scope)>> {
        let lower = written.to_lowercase();
        let (name, qualifier) =
            lower.split_once('.').map_or((&*lower, None), |(name, rest)| (name, Some(rest)));
        let fits = |named: &&Named| {
            // The group may be cut short, and may follow a version.
            let is_group = |text: &str| format!("{}.", named.kind.group()).starts_with(&format!("{text}."));
            let after_version = |text: &'_ str| is_group(text.split_once('.').map_or("", |(_, group)| group));
            let has_version =
                |text: &str| text.strip_prefix('v').is_some_and(|rest| rest.starts_with(char::is_numeric));
            named.names.iter().any(|own| own == name)
                && qualifier.is_none_or(|text| is_group(text) || (has_version(text) && after_version(text)))
        };
        let found = |named: &Named| (named.kind.clone(), named.scope);
        if let Some(named) = self.0.iter().find(fits) {
            return Ok(vec![found(named)]);
        }
        let members = self.0.iter().filter(|named| allow_category && named.categories.contains(&lower));
        let members: Vec<_> = members.map(found).collect();
        if members.is_empty() {
            let near = nearest(name, self.0.iter().flat_map(|named| &named.names).map(String::as_str));
            let near = near.filter(|near| *near != name).map(|near| format!("; did you mean {near}?"));
            let path = std::path::Path::new(written).exists().then(|| "; a path goes after -f".to_owned());
            bail!("there is no kind {written:?}{}", path.or(near).unwrap_or_default());
        }
        Ok(members)
    }
}

fn guess(kind: GroupKind, sets: &[Set], catalog: &Catalog) -> Named {
    let singular = kind.kind().to_lowercase();
    let plural = match singular.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
        _ if singular.ends_with(['s', 'x']) || singular.ends_with("ch") => format!("{singular}es"),
        _ => format!("{singular}s"),
    };
    let short = SHORT_NAMES.split_whitespace().filter_map(|pair| pair.split_once(':'));
    let mut names: Vec<String> =
        short.filter(|(_, long)| *long == kind.kind()).map(|(short, _)| short.into()).collect();
    names.extend([singular, plural]);
    let crd = catalog.definition(&kind).and_then(|crd| sets.iter().find_map(|set| set.manifest(crd)));
    if let Some(declared) =
        crd.and_then(|crd| crd.root().get("spec")?.get("names")?.deserialize::<Value>().ok())
    {
        let short = declared["shortNames"].as_array().into_iter().flatten();
        names.extend(short.chain([&declared["plural"]]).filter_map(Value::as_str).map(str::to_owned));
    }
    let is_in_all = catalog.is_native(&kind) && ALL.split_whitespace().any(|member| member == kind.kind());
    Named {
        scope: catalog.scope(&kind).unwrap_or(Scope::Namespaced),
        kind,
        names,
        categories: is_in_all.then(|| "all".into()).into_iter().collect(),
    }
}
