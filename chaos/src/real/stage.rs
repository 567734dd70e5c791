//! One history's namespaces, and the changes that it makes there as the administrator.

use std::{
    cell::RefCell,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use http::{Request, header::CONTENT_TYPE};
use prereq_testkit::Cluster;
use serde_json::{Value, json};

use super::{PATIENCE, observer::Observer};
use crate::{
    history::Change,
    judge::{Judge, is_terminating, uid},
    subject::{Cast, Place, text},
};

pub struct Stage<'a> {
    pub cluster: &'a Cluster,
    pub observer: &'a Observer,
    pub judge: Rc<RefCell<Judge>>,
    pub cast: &'static Cast,
    pub place: Place,
    /// The name of the kind whose CRD is removed.
    pub missing: Option<String>,
}

impl Stage<'_> {
    pub async fn create_namespaces(&self) -> Result<()> {
        let object = |kind, name| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
        for namespace in self.cast.namespaces(&self.place) {
            let objects =
                [object("Namespace", namespace.clone()), object("ServiceAccount", "default".to_owned())];
            self.observer.add(namespace.clone(), Rc::clone(&self.judge));
            self.cluster.apply(&namespace, objects).await?;
        }
        Ok(())
    }

    /// Makes a change, and returns once the judge has seen it.
    pub async fn change(&self, key: &str, change: &Change) -> Result<()> {
        let kind = self.cast.kind(key);
        if self.missing.as_deref() == Some(kind.name) {
            return Ok(());
        }
        self.judge.borrow_mut().expect(key, change);
        let before = self.judge.borrow().objects.get(key).map(|object| uid(object).to_owned());
        let stored = self.write(key, change).await?;
        let is_seen = || match (&stored, change) {
            (Some(stored), _) => self.observer.has_seen(kind, stored),
            (None, Change::Delete) => self
                .judge
                .borrow()
                .objects
                .get(key)
                .is_none_or(|it| Some(uid(it)) != before.as_deref() || is_terminating(it)),
            (None, _) => true,
        };
        let started = Instant::now();
        while !is_seen() {
            ensure!(started.elapsed() < PATIENCE, "the observer has not seen the change of {key}");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(())
    }

    async fn write(&self, key: &str, change: &Change) -> Result<Option<Value>> {
        let (kind, id) = (self.cast.kind(key), self.cast.id(key, &self.place));
        let (api, namespace, name) = (kind.api(), id.namespace().unwrap_or_default(), id.name());
        let manifest = |body| self.cast.manifest(key, body, &self.place);
        let patched = match change {
            Change::Apply(body) => return Ok(self.cluster.apply(namespace, manifest(body)).await?.pop()),
            Change::Delete => return Ok(self.cluster.delete(api, namespace, name).await.map(|_| None)?),
            Change::Squat(body) => {
                let request =
                    Request::post(kind.path(Some(namespace))).header(CONTENT_TYPE, "application/json");
                return match self
                    .cluster
                    .client()
                    .request(request.body(manifest(body).to_string().into())?)
                    .await
                {
                    Err(kube::Error::Api(status)) if status.code == 409 => Ok(None),
                    created => Ok(Some(created?)),
                };
            }
            Change::Report(status) => self.cluster.patch_status(api, namespace, name, status.clone()).await,
            Change::Damage(patch) => self.cluster.patch(api, namespace, name, patch.clone()).await,
        };
        match patched {
            Err(error) if error.code() == Some(404) => Ok(None),
            patched => Ok(Some(patched?)),
        }
    }

    /// Does the garbage collector's work. The real one runs too, but is half a minute late for a new CRD.
    pub async fn collect_garbage(&self) -> Result<()> {
        let judge = || self.judge.borrow();
        let orphan = |key: &String| {
            Some(judge().objects[key].clone()).filter(|it| it["metadata"]["ownerReferences"].is_array())
        };
        let orphans: Vec<Value> = judge().orphans().filter_map(orphan).collect();
        for orphan in orphans {
            let collection = self.cast.kind(text(&orphan["kind"])).path(Some(&self.place.home));
            let request = Request::delete(format!("{collection}/{}", text(&orphan["metadata"]["name"])));
            let options = json!({"preconditions": {"uid": uid(&orphan)}}).to_string();
            let request = request.header(CONTENT_TYPE, "application/json").body(options.into())?;
            match self.cluster.client().request_text(request).await {
                Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => {}
                deleted => drop(deleted?),
            }
        }
        Ok(())
    }

    /// Keeps a history that has failed from holding up the removal of a CRD.
    pub async fn release_finalizers(&self) {
        for key in self.cast.inputs.iter().filter(|_| self.cast.writes_far) {
            drop(self.write(key, &Change::Damage(json!({"metadata": {"finalizers": null}}))).await);
        }
    }
}
