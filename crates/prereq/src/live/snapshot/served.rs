//! Every kind that a cluster serves, from aggregated discovery: two requests, which no dead APIService can delay.

use std::collections::BTreeMap;

use kube::{
    Client,
    core::discovery::v2::{APIGroupDiscovery, APIResourceDiscovery},
};
use prereq_core::{Cause, Code, GroupKind, Scope};

use super::DEADLINE;
use crate::kind::{Api, not_installed};

/// A kind that the cluster serves, and the names by which kubectl knows it.
#[derive(Clone, Debug)]
pub struct Resource {
    pub(crate) api: Api,
    /// Every version that it is served in, the preferred one first.
    pub(crate) versions: Vec<String>,
    aliases: Vec<String>,
    categories: Vec<String>,
    /// Kinds that cannot be watched are computed on request, as metrics and reviews are.
    pub(super) is_stored: bool,
}

impl Resource {
    fn read(group: &str, version: &str, found: APIResourceDiscovery) -> Option<Self> {
        Some(Self {
            api: Api {
                kind: GroupKind::new(group, &found.response_kind?.kind?),
                version: version.into(),
                plural: found.resource?.into(),
                namespaced: found.scope? == "Namespaced",
            },
            versions: Vec::new(),
            aliases: found.short_names.into_iter().chain(found.singular_resource).collect(),
            categories: found.categories,
            is_stored: found.verbs.iter().any(|verb| verb == "watch"),
        })
    }

    /// The kind.
    pub fn kind(&self) -> &GroupKind {
        &self.api.kind
    }

    /// Its scope.
    pub fn scope(&self) -> Scope {
        if self.api.namespaced { Scope::Namespaced } else { Scope::Cluster }
    }

    /// Its plural, short and singular names, such as `deployments`, `deploy` and `deployment`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.api.plural.as_str()).chain(self.aliases.iter().map(String::as_str))
    }

    /// The groups of kinds that it belongs to, such as `all`.
    pub fn categories(&self) -> impl Iterator<Item = &str> {
        self.categories.iter().map(String::as_str)
    }
}

#[derive(Default)]
pub(super) struct Served {
    pub(super) resources: BTreeMap<GroupKind, Resource>,
    /// The groups whose APIService does not answer, so that their kinds are not known.
    pub(super) dead_groups: BTreeMap<String, Cause>,
}

impl Served {
    pub(super) async fn discover(client: &Client) -> Result<Self, Cause> {
        let lists = futures::future::try_join(
            client.list_core_api_versions_aggregated(),
            client.list_api_groups_aggregated(),
        );
        let silent =
            |_| Cause::new(Code::Unreachable, format!("no answer in {} seconds", DEADLINE.as_secs()));
        let (core, others) = tokio::time::timeout(DEADLINE, lists).await.map_err(silent)?.map_err(refusal)?;
        if core.items.is_empty() {
            let message = "it has no aggregated discovery, which came with Kubernetes 1.27";
            return Err(Cause::new(Code::Undecodable, message));
        }
        let mut served = Self::default();
        core.items.into_iter().chain(others.items).for_each(|group| served.add(group));
        Ok(served)
    }

    /// Versions come in the order of preference.
    fn add(&mut self, group: APIGroupDiscovery) {
        let name = group.metadata.and_then(|metadata| metadata.name).unwrap_or_default();
        for served in group.versions {
            let version = served.version.unwrap_or_default();
            if served.freshness.as_deref() == Some("Stale") {
                let message = format!("APIService {version}.{name} is not available");
                self.dead_groups.entry(name.clone()).or_insert(Cause::new(Code::Unreachable, message));
                continue;
            }
            for resource in
                served.resources.into_iter().filter_map(|one| Resource::read(&name, &version, one))
            {
                self.resources
                    .entry(resource.kind().clone())
                    .or_insert(resource)
                    .versions
                    .push(version.clone());
            }
        }
    }

    pub(super) fn api(&self, kind: &GroupKind) -> Result<&Api, Cause> {
        let missing = || self.dead_groups.get(kind.group()).cloned().unwrap_or_else(|| not_installed(kind));
        self.resources.get(kind).map(|resource| &resource.api).ok_or_else(missing)
    }
}

/// The innermost error is the one that says what happened.
fn refusal(error: kube::Error) -> Cause {
    match error {
        kube::Error::Api(status) if status.code == 401 => {
            Cause::new(Code::Forbidden, "it does not accept the credentials")
        }
        kube::Error::Api(status) if status.code == 403 => Cause::new(Code::Forbidden, status.message),
        kube::Error::Api(status) => Cause::new(Code::Unreachable, format!("it answered {}", status.code)),
        kube::Error::SerdeError(_) => {
            Cause::new(Code::Undecodable, "it does not answer as an API server does")
        }
        other => {
            let chain = std::iter::successors(Some(&other as &dyn std::error::Error), |error| error.source());
            Cause::new(Code::Unreachable, chain.last().map(ToString::to_string).unwrap_or_default())
        }
    }
}
