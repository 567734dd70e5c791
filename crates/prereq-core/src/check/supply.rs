//! What in the input may make an object without saying so. The evidence has to be narrow: whatever it covers, a
//! misspelt name is only a warning.

use std::sync::{LazyLock, OnceLock};

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use crate::{
    Catalog, GroupKind, Id, Object,
    field::{Shape, items},
};

const HELM_RELEASE: GroupKind = GroupKind::of("helm.toolkit.fluxcd.io", "HelmRelease");
const ROLE: GroupKind = GroupKind::of("rbac.authorization.k8s.io", "Role");
const ROLE_BINDING: GroupKind = GroupKind::of("rbac.authorization.k8s.io", "RoleBinding");
const SERVICE_ACCOUNT: GroupKind = GroupKind::of("", "ServiceAccount");

static RELEASE: LazyLock<Shape> =
    LazyLock::new(|| Shape::default().with(&["spec.targetNamespace", "spec.releaseName"]));

/// A namespace, and a name in it or none for all its names.
type Reach = (String, Option<String>);

/// Each index is built when it is first needed, which on a sound input is never.
pub(crate) struct Suppliers<'a> {
    catalog: &'a Catalog,
    input: &'a [&'a Object],
    /// By namespace and name, the objects whose workings are unknown.
    opaque: OnceLock<HashMap<String, HashMap<String, &'a Id>>>,
    creators: OnceLock<HashMap<Reach, &'a Id>>,
    writers: OnceLock<HashMap<Reach, &'a Id>>,
}

impl<'a> Suppliers<'a> {
    pub fn new(catalog: &'a Catalog, input: &'a [&'a Object]) -> Self {
        Self { catalog, input, opaque: OnceLock::new(), creators: OnceLock::new(), writers: OnceLock::new() }
    }

    /// An object that may create `missing`.
    pub fn creator(&self, missing: &Id) -> Option<&'a Id> {
        self.namesake(missing).or_else(|| self.entitled(missing, &self.creators, &["create"]))
    }

    /// An object that may put keys into `empty`.
    pub fn filler(&self, empty: &Id) -> Option<&'a Id> {
        self.namesake(empty).or_else(|| self.entitled(empty, &self.writers, &["create", "update", "patch"]))
    }

    /// The opaque object with the longest name that begins the target's.
    fn namesake(&self, target: &Id) -> Option<&'a Id> {
        let names = self.opaque.get_or_init(|| self.index_opaque()).get(target.namespace()?)?;
        // No valid name is longer, so a longer one need not cost more.
        (1..=target.name().len().min(253)).rev().find_map(|end| names.get(target.name().get(..end)?).copied())
    }

    fn index_opaque(&self) -> HashMap<String, HashMap<String, &'a Id>> {
        let mut index: HashMap<String, HashMap<String, &Id>> = HashMap::default();
        for object in self.input {
            let id = object.id();
            let spec = match id.kind() {
                kind if *kind == HELM_RELEASE => RELEASE.read(object.json())["spec"].clone(),
                kind if self.catalog.has_rules(kind) => continue,
                _ => Value::Null,
            };
            let Some(own) = id.namespace() else { continue };
            let elsewhere = spec["targetNamespace"].as_str();
            // Flux names a release after its target namespace too, unless it is told a name.
            let release = spec["releaseName"].as_str().map(str::to_owned);
            let release = release.or(elsewhere.map(|namespace| format!("{namespace}-{}", id.name())));
            let names = index.entry(elsewhere.unwrap_or(own).into()).or_default();
            for name in release.into_iter().chain([id.name().into()]) {
                names.entry(name).or_insert(id);
            }
        }
        index
    }

    /// A workload whose account a Role lets use one of `verbs` on the Secret `target`.
    fn entitled(
        &self,
        target: &Id,
        index: &OnceLock<HashMap<Reach, &'a Id>>,
        verbs: &[&str],
    ) -> Option<&'a Id> {
        let namespace = target.namespace().filter(|_| *target.kind() == GroupKind::SECRET)?;
        let index = index.get_or_init(|| self.index_entitled(verbs));
        [Some(target.name().into()), None]
            .into_iter()
            .find_map(|name| index.get(&(namespace.into(), name)).copied())
    }

    fn index_entitled(&self, verbs: &[&str]) -> HashMap<Reach, &'a Id> {
        // In a cluster nearly every namespace has some such Role, so stored ones prove nothing.
        let unstored = |kind: GroupKind| {
            self.input.iter().filter(move |object| *object.id().kind() == kind && object.uid().is_empty())
        };
        let roles: HashMap<&Id, Vec<Option<String>>> = unstored(ROLE)
            .map(|role| (role.id(), secrets_in_reach(&role.value(), verbs)))
            .filter(|(_, names)| !names.is_empty())
            .collect();
        let mut rights: HashMap<Id, Vec<Reach>> = HashMap::default();
        for binding in unstored(ROLE_BINDING).filter(|_| !roles.is_empty()) {
            let (tree, Some(namespace)) = (binding.value(), binding.id().namespace()) else { continue };
            let role = tree["roleRef"]["name"].as_str().filter(|_| tree["roleRef"]["kind"] == "Role");
            let Some(names) = role.and_then(|name| roles.get(&Id::new(ROLE, Some(namespace), name))) else {
                continue;
            };
            for subject in
                items(&tree["subjects"]).iter().filter(|subject| subject["kind"] == "ServiceAccount")
            {
                let home = subject["namespace"].as_str().unwrap_or(namespace);
                let account =
                    Id::new(SERVICE_ACCOUNT, Some(home), subject["name"].as_str().unwrap_or_default());
                rights
                    .entry(account)
                    .or_default()
                    .extend(names.iter().map(|name| (namespace.into(), name.clone())));
            }
        }
        let homes: HashSet<String> =
            rights.keys().filter_map(|account| Some(account.namespace()?.into())).collect();
        let mut index = HashMap::default();
        for workload in
            self.input.iter().filter(|object| object.id().namespace().is_some_and(|own| homes.contains(own)))
        {
            for reach in self.accounts(workload).iter().filter_map(|account| rights.remove(account)).flatten()
            {
                index.entry(reach).or_insert(workload.id());
            }
        }
        index
    }

    /// The accounts that the Pods of `object` run as.
    fn accounts(&self, object: &Object) -> Vec<Id> {
        if *object.id().kind() != GroupKind::POD && self.catalog.pod_templates(object).is_empty() {
            return Vec::new();
        }
        let references = self.catalog.references(object);
        let targets = references.iter().flat_map(|reference| reference.need.target.ids());
        let named: Vec<Id> = targets.filter(|id| *id.kind() == SERVICE_ACCOUNT).cloned().collect();
        if named.is_empty() {
            vec![Id::new(SERVICE_ACCOUNT, object.id().namespace(), "default")]
        } else {
            named
        }
    }
}

/// The names of the Secrets on which a Role allows one of `verbs`; none stands for all.
fn secrets_in_reach(role: &Value, verbs: &[&str]) -> Vec<Option<String>> {
    let lists = |list: &Value, words: &[&str]| {
        items(list).iter().filter_map(Value::as_str).any(|word| word == "*" || words.contains(&word))
    };
    let rules = items(&role["rules"]).iter().filter(|rule| {
        lists(&rule["apiGroups"], &[""])
            && lists(&rule["resources"], &["secrets"])
            && lists(&rule["verbs"], verbs)
    });
    rules
        .flat_map(|rule| match items(&rule["resourceNames"]) {
            [] => vec![None],
            names => names.iter().filter_map(Value::as_str).map(|name| Some(name.into())).collect(),
        })
        .collect()
}
