//! Reads of the keys and values of Secrets, and of the keys of ConfigMaps.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use prereq_core::{Cause, Check, Code, Digest, Key};
use smol_str::SmolStr;

use super::{Cx, Ref};
use crate::{Read, SecretValue, engine::Subject};

impl Cx<'_> {
    /// The Secret `name` in this resource's namespace.
    pub fn secret(&self, name: &str) -> Ref<'_, Secret> {
        self.object(name)
    }
}

fn filled(keys: impl IntoIterator<Item = impl AsRef<str>>) -> Check {
    Check::FilledKeys(keys.into_iter().map(SmolStr::new).collect())
}

impl Ref<'_, ConfigMap> {
    /// It holds these keys, and none is empty.
    pub fn has_keys(&self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> Read<()> {
        self.check(filled(keys))
    }
}

impl Ref<'_, Secret> {
    /// It holds these keys, and none is empty. No value is fetched.
    pub fn has_keys(&self, keys: impl IntoIterator<Item = impl AsRef<str>>) -> Read<()> {
        self.check(filled(keys))
    }

    /// The names of its keys, sorted. No value is fetched.
    pub fn keys(&self) -> Read<Vec<String>> {
        self.track(|secret| Read::met(secret.keys().iter().map(|key| key.name.to_string()).collect()))
    }

    /// Its `type`.
    pub fn secret_type(&self) -> Read<String> {
        self.track(|secret| Read::met(secret.value()["type"].as_str().unwrap_or("Opaque").to_owned()))
    }

    /// A digest of all its keys and values, the same in every release. No value is fetched.
    ///
    /// Whoever can read a stored digest can test guesses against it, so store it only for values that cannot
    /// be guessed, such as private keys.
    pub fn digest(&self) -> Read<Digest> {
        self.track(|secret| {
            let keys = secret.keys();
            let bytes = keys.iter().flat_map(|key| [key.name.as_bytes(), b"\0", key.digest.as_bytes()]);
            Read::met(Digest::of_bytes(&bytes.collect::<Vec<_>>().concat()))
        })
    }

    /// The value of `key`, which must not be empty. It is fetched on first use and when it changes, and held
    /// only while some reconciler reads it.
    pub fn value(&self, key: &str) -> Read<SecretValue> {
        let (check, name) = (filled([key]), SmolStr::new(key));
        let key = self.track(move |secret| {
            let key = || secret.keys().iter().find(|key| key.name == name).cloned();
            Read::unless(check.judge(secret)).map(|()| key().expect("the check found it"))
        });
        key.and_then(|key| self.fetch(&key))
    }

    /// Every key with its value, empty ones included, under the same terms as [`value`](Self::value).
    pub fn values(&self) -> Read<Vec<(String, SecretValue)>> {
        let fetch = |key: &Key| self.fetch(key).map(|value| (key.name.to_string(), value));
        let keys = self.track(|secret| Read::met(secret.keys().into_owned()));
        keys.and_then(|keys| keys.iter().map(fetch).collect::<Vec<_>>())
    }

    /// The value behind `key`, which the latest edge has just read.
    fn fetch(&self, key: &Key) -> Read<SecretValue> {
        let fetches = self.cx.world.fetches;
        Read::from(self.id().and_then(|id| {
            let mut run = self.cx.run.borrow_mut();
            run.edges.last_mut().expect("the key was read through an edge").holds_values = true;
            if let Some(value) = fetches.value(&id, key) {
                return Ok(value.clone());
            }
            if let Some(failure) = fetches.failure(&Subject::Object(id.clone())) {
                return Err(failure.clone());
            }
            run.wanted_values.push(id.clone());
            Err(Cause::about(Code::Loading, &id, "is being fetched"))
        }))
    }
}
