//! A namespace with the operator in it, and the checks that hold in every case.

use std::cell::{Cell, RefCell};

use example_support::{Example, Rig};
use prereq_testkit::{Kind, Match, Recorder, Result, Verb, condition};
use serde_json::{Value, json};

use crate::{
    file::{CONFIG_MAP, File},
    objects::site,
};

pub const ROUTER: Example =
    Example { operator: router::operator, crds: router::crds, upstream: &["skupper"] };

pub struct Fixture {
    rig: Rig,
    recorder: Recorder,
    /// The name of the Secret in each change to one.
    secret_changes: RefCell<Vec<String>>,
    /// Edits of specs. After one, what a held resource misses is confirmed anew.
    edits: Cell<usize>,
}

impl Fixture {
    /// An empty namespace, with the operator not started.
    pub async fn idle() -> Result<Self> {
        let rig = Rig::new(ROUTER).await?;
        let recorder = rig.cluster.record(Kind::CONFIG_MAP, &rig.namespace, CONFIG_MAP).await?;
        Ok(Self { rig, recorder, secret_changes: RefCell::default(), edits: Cell::new(0) })
    }

    /// The Site `west` and these objects, created one by one under a running operator.
    pub async fn with(objects: impl IntoIterator<Item = Value>) -> Result<Self> {
        let mut fixture = Self::idle().await?;
        fixture.start();
        fixture.apply([site("west", json!({}))].into_iter().chain(objects)).await?;
        Ok(fixture)
    }

    pub async fn apply(&self, objects: impl IntoIterator<Item = Value>) -> Result {
        for object in objects {
            self.note_change(Kind::of(&object), object["metadata"]["name"].as_str().unwrap());
            self.rig.apply(object).await?.iter().for_each(|stored| self.note_edit(stored));
        }
        Ok(())
    }

    pub async fn patch(&self, kind: Kind<'_>, name: &str, patch: Value) -> Result<Value> {
        self.rig.patch(kind, name, patch).await.inspect(|stored| self.note_edit(stored))
    }

    fn note_edit(&self, stored: &Value) {
        if stored["metadata"]["generation"].as_i64() > Some(1) {
            self.edits.update(|edits| edits + 1);
        }
    }

    pub async fn delete(&self, kind: Kind<'_>, name: &str) -> Result {
        self.note_change(kind, name);
        self.rig.delete(kind, name).await
    }

    fn note_change(&self, kind: Kind<'_>, name: &str) {
        if kind == Kind::SECRET {
            self.secret_changes.borrow_mut().push(name.to_owned());
        }
    }

    /// Waits until the resource's summary is this, with `{ns}` for the namespace, and returns the resource.
    pub async fn summary(&self, kind: Kind<'_>, name: &str, reason: &str, message: &str) -> Result<Value> {
        let resource = self.condition(kind, name, "Ready", reason, message).await?;
        assert_eq!(resource["status"]["status"], reason);
        assert_eq!(resource["status"]["message"], message.replace("{ns}", &self.namespace));
        Ok(resource)
    }

    pub async fn ready(&self, kind: Kind<'_>, name: &str) -> Result<Value> {
        self.configured(kind, name).await?;
        self.summary(kind, name, "Ready", "OK").await
    }

    pub async fn configured(&self, kind: Kind<'_>, name: &str) -> Result<Value> {
        self.condition(kind, name, "Configured", "Ready", "OK").await
    }

    /// Waits until the resource is not configured, for this cause.
    pub async fn pending(&self, kind: Kind<'_>, name: &str, message: &str) -> Result<Value> {
        self.condition(kind, name, "Configured", "Pending", message).await?;
        self.summary(kind, name, "Pending", message).await
    }

    pub async fn condition(
        &self,
        kind: Kind<'_>,
        name: &str,
        condition_type: &str,
        reason: &str,
        message: &str,
    ) -> Result<Value> {
        let message = message.replace("{ns}", &self.namespace);
        let status = if reason == "Ready" { "True" } else { "False" };
        let is_so = |resource: &Value| {
            condition(resource, condition_type).is_some_and(|found| {
                (&found["status"], &found["reason"], &found["message"])
                    == (&json!(status), &json!(reason), &json!(message))
                    && found["observedGeneration"] == resource["metadata"]["generation"]
            })
        };
        self.wait_for(kind, name, is_so).await
    }

    /// Waits until the file holds the router and just these entities, in this order.
    pub async fn file_of(&self, entities: &[&str]) -> Result<File> {
        self.file_where(|file| file.names() == [&["router"], entities].concat()).await
    }

    pub async fn file_where(&self, test: impl Fn(&File) -> bool) -> Result<File> {
        Ok(File::of(&self.wait_for(Kind::CONFIG_MAP, CONFIG_MAP, |stored| test(&File::of(stored))).await?))
    }

    /// Every revision of the ConfigMap so far.
    pub async fn config_maps(&self) -> Result<Vec<Value>> {
        let revisions = self.recorder.revisions().await?.into_iter();
        Ok(revisions.filter(|revision| !revision.deleted).map(|revision| revision.object).collect())
    }

    pub async fn revisions(&self) -> Result<Vec<File>> {
        Ok(self.config_maps().await?.iter().map(File::of).collect())
    }

    /// No revision had a dangling reference, the rights were enough, and no Secret was fetched more than once
    /// for each state that an operator met it in and each edit of a spec.
    pub async fn check_history(&self) -> Result {
        for revision in self.revisions().await? {
            assert_eq!(revision.faults(), [""; 0], "in {revision:#?}");
        }
        assert_eq!(self.forbidden(), [""; 0]);
        let starts = self.proxy.requests(&Match::resource("secrets").verb(Verb::List)).len();
        let (fetches, changes) = (self.secret_fetches(), self.secret_changes.borrow());
        for name in &fetches {
            let count = |names: &[String]| names.iter().filter(|other| *other == name).count();
            assert!(
                count(&fetches) <= starts + count(&changes) + self.edits.get(),
                "fetched {fetches:?} for changes {changes:?}"
            );
        }
        Ok(())
    }

    /// Ends a case: the history was sound, and a fresh operator finds nothing to write.
    pub async fn finish(mut self) -> Result {
        assert_eq!(self.restart().await?, [""; 0]);
        self.check_history().await
    }
}

example_support::deref_to_rig!(Fixture.rig);
