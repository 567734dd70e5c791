//! Secret values, which are fetched on demand and never shown.

use std::{collections::BTreeMap, fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use prereq_core::{Cause, Code, Id, Key};
use secrecy::{ExposeSecret, SecretSlice};
use serde_json::Value;

use crate::Read;

/// The value of one key of a Secret. `Debug` hides it, and its memory is wiped when the last reader is done.
#[derive(Clone)]
pub struct SecretValue {
    secret: Id,
    key: Key,
    bytes: Arc<SecretSlice<u8>>,
}

impl SecretValue {
    /// The bytes. Whatever is done with them is the caller's to keep out of logs and status.
    pub fn expose(&self) -> &[u8] {
        self.bytes.expose_secret()
    }

    /// The value as text, under the same terms as [`expose`](Self::expose). Unmet if it is not UTF-8.
    pub fn expose_text(self) -> Read<String> {
        let not_text = |_| {
            let predicate = format_args!("has a key {} that is not text", self.key.name);
            Cause::about(Code::Unsatisfied, &self.secret, predicate)
        };
        str::from_utf8(self.expose()).map(str::to_owned).map_err(not_text).into()
    }
}

/// By digest, so that it can be the input of a [`Task`](crate::Task) or the answer of a
/// [`Tracker`](crate::Tracker).
impl PartialEq for SecretValue {
    fn eq(&self, other: &Self) -> bool {
        self.key.digest == other.key.digest
    }
}

impl Eq for SecretValue {}

impl std::hash::Hash for SecretValue {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.key.digest.hash(state);
    }
}

impl fmt::Debug for SecretValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SecretValue({}, {})", self.secret, self.key.name)
    }
}

/// The values of one revision of a Secret.
#[derive(Debug, Default)]
pub(crate) struct SecretValues(Vec<SecretValue>);

impl SecretValues {
    /// Takes the values from a Secret's JSON. Anything malformed is left out, since an error would quote it.
    pub(crate) fn parse(secret: &Id, json: &str) -> Self {
        #[derive(Default, serde::Deserialize)]
        struct Data {
            data: BTreeMap<String, String>,
        }
        let value = |(name, encoded): (String, String)| {
            let bytes = Arc::new(BASE64_STANDARD.decode(&encoded).ok()?.into());
            Some(SecretValue { secret: secret.clone(), key: Key::new(&name, &encoded), bytes })
        };
        let Data { data } = serde_json::from_str(json).unwrap_or_default();
        Self(data.into_iter().filter_map(value).collect())
    }

    /// The value of `key`, if the one held is the one that `key` describes.
    pub(crate) fn get(&self, key: &Key) -> Option<&SecretValue> {
        self.0.iter().find(|value| value.key == *key)
    }
}

/// Moves `stringData` into `data`. The server records `stringData` as owned but does not store it, so a key
/// dropped from it would stay in the Secret.
pub(crate) fn fold_string_data(secret: &mut Value) {
    let Some(Value::Object(plain)) = secret.as_object_mut().and_then(|map| map.remove("stringData")) else {
        return;
    };
    for (key, value) in plain {
        secret["data"][key] = BASE64_STANDARD.encode(value.as_str().unwrap_or_default()).into();
    }
}

/// Removes the values of `secret` from `message`, since a server or a webhook may quote what it refuses.
pub(crate) fn scrub(message: &str, secret: &Value) -> String {
    let encoded = secret["data"].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
    let spellings = |encoded: &str| {
        let plain =
            String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()).into_owned();
        let escaped = Value::from(plain.trim()).to_string().trim_matches('"').to_owned();
        [encoded.to_owned(), plain.trim().to_owned(), escaped]
    };
    let mut spellings: Vec<String> = encoded.flat_map(spellings).filter(|text| !text.is_empty()).collect();
    // Longest first, or a value that contains another would be left in pieces.
    spellings.sort_by_key(|text| std::cmp::Reverse(text.len()));
    spellings.iter().fold(message.to_owned(), |message, text| message.replace(text, "***"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_that_quotes_a_value_is_scrubbed() {
        let mut secret = json!({"stringData": {"password": "can\"ary\n"}});
        fold_string_data(&mut secret);
        let message = r#"denied: can"ary, "can\"ary\n" and Y2FuImFyeQo= are weak"#;
        assert_eq!(scrub(message, &secret), r#"denied: ***, "***\n" and *** are weak"#);
    }
}
