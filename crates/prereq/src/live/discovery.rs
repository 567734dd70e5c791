//! Finds out how a kind is served. Only its own group is asked, so a dead APIService elsewhere does no harm.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use prereq_core::{Cause, Code, GroupKind};
use tokio::sync::mpsc;

use super::{
    crds::News,
    refusal::Refusal,
    server::{Call, Server, group_path, parse, segment},
};
use crate::{
    engine::{Input, WatchEvent},
    kind::{Api, not_installed},
};

/// Reports each attempt, until one finds the kind.
pub(super) async fn run(server: Arc<Server>, kind: GroupKind, mut news: News, inputs: mpsc::Sender<Input>) {
    let mut failures = 0;
    loop {
        let found = served(&server, &kind).await;
        let found = found.and_then(|apis| apis.into_iter().next().ok_or_else(|| not_installed(&kind)));
        let is_found = found.is_ok();
        let is_missing = found.as_ref().is_err_and(|cause| cause.code == Code::KindNotInstalled);
        if inputs.send(Input::Discovered(kind.clone(), found)).await.is_err() || is_found {
            return;
        }
        failures = if news.pause(failures + 1, is_missing).await { 0 } else { failures + 1 };
    }
}

/// Tells a kind that is not installed, and so has no objects, from one whose objects are out of our sight.
pub(super) async fn why_not_served(server: &Server, api: &Api) -> WatchEvent {
    match served(server, &api.kind).await {
        // Discovery lags behind a CRD that comes or goes, so it may still offer the very version refused.
        Ok(apis) if apis.is_empty() || apis.contains(api) => WatchEvent::Failed(api.not_installed()),
        Ok(apis) => {
            let scope = |api: &Api| if api.namespaced { "namespaced" } else { "cluster scoped" };
            let describe = |api: &Api| format!("{} in {}, {}", api.plural, api.version, scope(api));
            let message =
                format!("{} is served as {}, not as {}", api.kind, describe(&apis[0]), describe(api));
            WatchEvent::VersionGone(Cause::new(Code::Undecodable, message))
        }
        Err(cause) => WatchEvent::Failed(cause),
    }
}

/// The ways in which `kind` is served, the preferred one first.
async fn served(server: &Server, kind: &GroupKind) -> Result<Vec<Api>, Cause> {
    let unknown = |refusal: Refusal| refusal.unknown(&format!("look up kind {kind}"));
    let _permit = server.lookups.acquire().await;
    let mut apis = Vec::new();
    for version in versions(server, kind).await.map_err(unknown)? {
        let path = format!("{}/{}", group_path(kind), segment(&version));
        let list: APIResourceList = get(server, path).await.map_err(unknown)?;
        let mut resources = list.resources.into_iter();
        let found = resources.find(|resource| resource.kind == kind.kind() && !resource.name.contains('/'));
        apis.extend(found.map(|resource| Api {
            kind: kind.clone(),
            version: version.into(),
            plural: resource.name.into(),
            namespaced: resource.namespaced,
        }));
    }
    Ok(apis)
}

async fn versions(server: &Server, kind: &GroupKind) -> Result<Vec<String>, Refusal> {
    if kind.group().is_empty() {
        return Ok(vec!["v1".to_owned()]);
    }
    let group: APIGroup = get(server, group_path(kind)).await?;
    let mut versions: Vec<String> = group.versions.into_iter().map(|served| served.version).collect();
    versions
        .sort_by_key(|version| group.preferred_version.as_ref().is_none_or(|best| best.version != *version));
    Ok(versions)
}

/// What is not found is empty.
async fn get<T: serde::de::DeserializeOwned + Default>(server: &Server, path: String) -> Result<T, Refusal> {
    match server.call(Call::get(path)).await {
        Err(refusal) if refusal.code() == Some(404) => Ok(T::default()),
        answer => parse(&answer?),
    }
}
