//! HTTP requests in the terms of Kubernetes, and choosing among them.

use super::Fault;
use http::{Method, header::ACCEPT, request::Parts};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use std::fmt;

/// What a request does. These are the verbs of RBAC, with apply told apart from other patches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Reads one object, or a path that is not a resource, such as discovery.
    Get,
    /// Reads a collection.
    List,
    /// Follows a collection.
    Watch,
    /// A POST.
    Create,
    /// A server-side apply.
    Apply,
    /// Any other patch.
    Patch,
    /// A PUT.
    Update,
    /// Deletes one object or a collection.
    Delete,
}

impl Verb {
    const WRITES: [Self; 5] = [Self::Create, Self::Apply, Self::Patch, Self::Update, Self::Delete];

    /// Whether it is anything but get, list and watch.
    pub fn is_write(self) -> bool {
        Self::WRITES.contains(&self)
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A request that reached the proxy. A part that it lacks is empty. Bodies are not kept: they hold Secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// What it does.
    pub verb: Verb,
    /// The API group, empty for the core group.
    pub group: String,
    /// The plural name, such as `secrets`. Empty for discovery and other paths that are not resources.
    pub resource: String,
    /// Such as `status`.
    pub subresource: String,
    /// Empty for a cluster-scoped kind, and across all namespaces.
    pub namespace: String,
    /// From the path, the body of a create, or the `metadata.name` field selector of a list or watch.
    pub name: String,
    /// The path and query.
    pub uri: String,
    /// Whether it asks for metadata only.
    pub metadata_only: bool,
    /// Whether it is a dry run.
    pub dry_run: bool,
    /// The status code from the server or from [`Fault::Status`], once there is one.
    pub code: Option<u16>,
    /// The faults that it met.
    pub faults: Vec<Fault>,
}

impl Request {
    pub(super) fn parse(head: &Parts, body: &[u8]) -> Self {
        let query = |key: &str| {
            let mut pairs = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
            pairs.find(|(name, _)| name == key).map(|(_, value)| value.into_owned())
        };
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();

        let segments: Vec<&str> = head.uri.path().split('/').filter(|segment| !segment.is_empty()).collect();
        let (group, rest) = match segments.as_slice() {
            ["api", _version, rest @ ..] => ("", rest),
            ["apis", group, _version, rest @ ..] => (*group, rest),
            _ => ("", &[][..]),
        };
        let (namespace, rest) = match rest {
            ["namespaces", _, "status" | "finalize"] => ("", rest),
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let [resource, name, subresource] =
            [0, 1, 2].map(|index| rest.get(index).copied().unwrap_or_default());

        let verb = match head.method {
            Method::POST => Verb::Create,
            Method::PUT => Verb::Update,
            Method::DELETE => Verb::Delete,
            Method::PATCH if header(http::header::CONTENT_TYPE).contains("apply-patch") => Verb::Apply,
            Method::PATCH => Verb::Patch,
            _ if resource.is_empty() || !name.is_empty() => Verb::Get,
            _ if query("watch").is_some_and(|watch| watch != "false" && watch != "0") => Verb::Watch,
            _ => Verb::List,
        };
        let name = match verb {
            Verb::List | Verb::Watch => query("fieldSelector").and_then(|selector| selected_name(&selector)),
            Verb::Create if name.is_empty() => name_in_body(body),
            _ => Some(percent_decode_str(name).decode_utf8_lossy().into_owned()),
        };
        Self {
            verb,
            group: group.to_owned(),
            resource: resource.to_owned(),
            subresource: subresource.to_owned(),
            namespace: namespace.to_owned(),
            name: name.unwrap_or_default(),
            uri: head.uri.to_string(),
            metadata_only: header(ACCEPT).contains("as=PartialObjectMetadata"),
            dry_run: query("dryRun").is_some()
                || (verb == Verb::Delete && json(body)["dryRun"].get(0).is_some()),
            code: None,
            faults: Vec::new(),
        }
    }
}

fn selected_name(selector: &str) -> Option<String> {
    let name = selector.split(',').find_map(|term| term.strip_prefix("metadata.name="))?;
    Some(name.trim_start_matches('=').to_owned())
}

fn name_in_body(body: &[u8]) -> Option<String> {
    json(body)["metadata"]["name"].as_str().map(str::to_owned)
}

fn json(body: &[u8]) -> Value {
    serde_json::from_slice(body).unwrap_or_default()
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: ", self.verb, self.uri)?;
        match self.code {
            Some(code) => write!(f, "{code}")?,
            None => f.write_str("no answer")?,
        }
        if self.faults.is_empty() { Ok(()) } else { write!(f, " {:?}", self.faults) }
    }
}

/// Chooses requests. A part that is not given matches anything; an empty one matches only its absence.
///
/// It tests the request, not the objects in the answer: a watch across all namespaces has no namespace.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Match {
    verbs: Option<Vec<Verb>>,
    group: Option<String>,
    resource: Option<String>,
    subresource: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
}

impl Match {
    /// Every request.
    pub fn any() -> Self {
        Self::default()
    }

    /// Requests for a resource, by its plural name, and for its subresources.
    pub fn resource(resource: &str) -> Self {
        Self { resource: Some(resource.to_owned()), ..Self::any() }
    }

    /// Only this verb.
    pub fn verb(self, verb: Verb) -> Self {
        self.verbs([verb])
    }

    /// Only these verbs.
    pub fn verbs(self, verbs: impl IntoIterator<Item = Verb>) -> Self {
        Self { verbs: Some(verbs.into_iter().collect()), ..self }
    }

    /// Only create, apply, patch, update and delete.
    pub fn writes(self) -> Self {
        self.verbs(Verb::WRITES)
    }

    /// Only this API group.
    pub fn group(self, group: &str) -> Self {
        Self { group: Some(group.to_owned()), ..self }
    }

    /// Only this subresource.
    pub fn subresource(self, subresource: &str) -> Self {
        Self { subresource: Some(subresource.to_owned()), ..self }
    }

    /// Only this namespace.
    pub fn namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self }
    }

    /// Only this name.
    pub fn name(self, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..self }
    }

    /// Whether it chooses `request`.
    pub fn matches(&self, request: &Request) -> bool {
        let parts = [
            (&self.group, &request.group),
            (&self.resource, &request.resource),
            (&self.subresource, &request.subresource),
            (&self.namespace, &request.namespace),
            (&self.name, &request.name),
        ];
        self.verbs.as_ref().is_none_or(|verbs| verbs.contains(&request.verb))
            && parts.iter().all(|(wanted, found)| wanted.as_ref().is_none_or(|wanted| wanted == *found))
    }
}
