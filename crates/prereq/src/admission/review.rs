//! The request and the response of `admission.k8s.io/v1`.

use k8s_openapi::api::authentication::v1::UserInfo;
use prereq_core::GroupKind;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

/// The API server cuts warnings to this many characters once they add up to [`ALL_WARNINGS`], and drops those
/// that still do not fit.
const ONE_WARNING: usize = 256;
const ALL_WARNINGS: usize = 4096;

/// A write that the API server asks about. It has no `Debug`, since the object may be a Secret.
#[non_exhaustive]
pub struct Review {
    /// The kind of the object.
    pub kind: GroupKind,
    /// The `apiVersion` in which it is sent.
    pub api_version: String,
    /// The subresource that is written, if any.
    pub subresource: Option<String>,
    /// The object as it would be stored; none for a deletion.
    pub object: Option<Box<RawValue>>,
    /// The object as it is stored; none for a creation.
    pub old_object: Option<Box<RawValue>>,
    /// Who is writing.
    pub user: UserInfo,
}

/// The answer to a review. The default admits without a word.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    /// Why the write is denied. It is admitted if there are none.
    pub denials: Vec<String>,
    /// What the writer is told either way. They are cut to the API server's limits.
    pub warnings: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    api_version: String,
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    kind: kube::core::GroupVersionKind,
    sub_resource: Option<String>,
    object: Option<Box<RawValue>>,
    old_object: Option<Box<RawValue>>,
    user_info: UserInfo,
}

impl Review {
    /// Gives the review with its UID.
    pub(super) fn parse(body: &[u8]) -> Option<(String, Self)> {
        let Envelope { api_version, request } = serde_json::from_slice(body).ok()?;
        let review = Self {
            kind: GroupKind::new(&request.kind.group, &request.kind.kind),
            api_version: request.kind.api_version(),
            subresource: request.sub_resource.filter(|name| !name.is_empty()),
            object: request.object,
            old_object: request.old_object,
            user: request.user_info,
        };
        (api_version == "admission.k8s.io/v1").then_some((request.uid, review))
    }
}

impl Answer {
    pub(super) fn into_json(self, uid: &str) -> Value {
        let mut response =
            json!({"uid": uid, "allowed": self.denials.is_empty(), "warnings": fit(&self.warnings)});
        if !self.denials.is_empty() {
            let message = printable(&self.denials.join("; "), ALL_WARNINGS);
            response["status"] = json!({"code": 403, "message": message});
        }
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }
}

fn fit(warnings: &[String]) -> Vec<String> {
    // One warning's room is kept for the count of the rest.
    let mut room = ALL_WARNINGS - ONE_WARNING;
    let cut = warnings.iter().map(|warning| printable(warning, ONE_WARNING));
    let take = |warning: String| {
        room = room.checked_sub(warning.chars().count())?;
        Some(warning)
    };
    let mut fitting: Vec<String> = cut.map_while(take).collect();
    if fitting.len() < warnings.len() {
        fitting.push(format!("and {} more", warnings.len() - fitting.len()));
    }
    fitting
}

/// A warning goes into a header, and the API server drops one that has a control character.
fn printable(text: &str, limit: usize) -> String {
    let mut text = prereq_core::text::safe(text).into_owned();
    if text.chars().count() > limit {
        text = text.chars().take(limit - "...".len()).chain("...".chars()).collect();
    }
    text
}
