//! Requests that did not succeed, and the causes that they become.

use prereq_core::{Cause, Code};

use crate::kind::Api;

#[derive(Debug)]
pub(super) enum Refusal {
    /// No answer, or half of one. The reason is logged and kept out of status, where it would keep changing.
    Silence,
    Status {
        code: u16,
        message: String,
    },
    /// An answer that is not what was asked for. It is never quoted, since it may hold Secrets.
    Garbled,
}

impl Refusal {
    pub(super) fn silence(error: &dyn std::error::Error) -> Self {
        let chain = std::iter::successors(Some(error), |error| error.source());
        tracing::warn!(error = chain.last().map(ToString::to_string), "no answer from the API server");
        Self::Silence
    }

    /// Reads an error response, which is a `Status` object or plain text.
    pub(super) fn from_body(code: u16, body: &[u8]) -> Self {
        let status: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
        Self::Status { code, message: status["message"].as_str().unwrap_or_default().to_owned() }
    }

    pub(super) fn code(&self) -> Option<u16> {
        if let Self::Status { code, .. } = self { Some(*code) } else { None }
    }

    /// The verb and resource that RBAC has denied, as the server words it: `cannot create resource "pods"`.
    pub(super) fn denied_by_rbac(&self) -> Option<(&str, &str)> {
        let Self::Status { code: 403, message } = self else { return None };
        let (verb, rest) = message.split_once("\" cannot ")?.1.split_once(" resource \"")?;
        Some((verb, rest.split_once('"')?.0))
    }

    /// Why `verb` on a kind gave no knowledge.
    pub(super) fn cause(&self, verb: &str, api: &Api, namespace: Option<&str>) -> Cause {
        let place = namespace.map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
        if self.code() == Some(403) {
            let (verb, resource) = self.denied_by_rbac().unwrap_or((verb, &api.plural));
            let subresource = resource.find('/').map_or("", |slash| &resource[slash..]);
            return Cause::new(
                Code::Forbidden,
                format!("forbidden to {verb} {}{subresource}{place}", api.resource()),
            );
        }
        self.unknown(&format!("{verb} {}{place}", api.resource()))
    }

    /// Why `action`, such as `list secrets`, gave no knowledge.
    pub(super) fn unknown(&self, action: &str) -> Cause {
        let (code, why) = match self {
            Self::Silence => (Code::Unreachable, "the API server did not answer".to_owned()),
            Self::Status { code: 403, .. } => (Code::Forbidden, "forbidden".to_owned()),
            Self::Status { code, .. } => (Code::Unreachable, format!("the API server answered {code}")),
            Self::Garbled => (Code::Undecodable, "the answer cannot be decoded".to_owned()),
        };
        Cause::new(code, format!("cannot {action}: {why}"))
    }
}
