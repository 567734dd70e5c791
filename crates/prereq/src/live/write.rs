//! Sends writes, and tells the ways in which they fail apart.

use std::sync::Arc;

use http::Method;
use prereq_core::{Cause, Code, GroupKind, Object};
use serde_json::Value;

use super::{
    refusal::Refusal,
    server::{Call, JSON, Server, object_path, parse, text, with_query},
    term::Term,
};
use crate::{
    engine::{Failure, Op, Write, Written},
    secret::scrub,
};

pub(super) const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";

/// Stops when the term ends, and after a write that got no answer, since each further one would wait out its
/// own deadline.
pub(super) async fn in_order(server: &Server, term: &Term, writes: Vec<Write>) -> Vec<Written> {
    let mut results = Vec::with_capacity(writes.len());
    for write in writes {
        let Some(result) = term.fence(send(server, &write)).await else { break };
        let is_silent = matches!(result, Err(Refusal::Silence));
        results.push(result.map_err(|refusal| failure(&write, &refusal)));
        if is_silent {
            break;
        }
    }
    results
}

async fn send(server: &Server, write: &Write) -> Result<Option<Arc<Object>>, Refusal> {
    let path = object_path(&write.api, &write.id);
    let manager = ("fieldManager", server.manager.as_str());
    let (method, uri, sort) = match write.op {
        Op::Create | Op::Update => (Method::PATCH, with_query(&path, &[manager, ("force", "true")]), APPLY),
        Op::Status => {
            (Method::PATCH, with_query(&format!("{path}/status"), &[manager, ("force", "true")]), APPLY)
        }
        Op::Finalizers | Op::Spec => (Method::PATCH, with_query(&path, &[manager]), MERGE),
        Op::Delete => (Method::DELETE, path, JSON),
    };
    let body = match server
        .call(Call { method, uri, accept: JSON, body: Some((sort, yaml_safe(&write.body))) })
        .await
    {
        Err(refusal) if write.op == Op::Delete && refusal.code() == Some(404) => return Ok(None),
        answer => answer?,
    };
    if matches!(write.op, Op::Delete | Op::Finalizers) {
        // The answer to the write that ends an object is a `Status`, or the object as it last was.
        let answer: Value = parse(&body)?;
        let is_terminating = answer["metadata"].get("deletionTimestamp").is_some();
        let is_released = write.body["metadata"]["finalizers"].as_array().is_some_and(Vec::is_empty);
        if if write.op == Op::Delete { !is_terminating } else { is_terminating && is_released } {
            return Ok(None);
        }
    }
    server.object(&write.api, text(&body)?).map(Some)
}

/// JSON that is also YAML, which is what the server reads an apply as. YAML refuses some characters that JSON
/// lets stand, and takes others for line breaks.
pub(super) fn yaml_safe(body: &Value) -> String {
    let json = body.to_string();
    let is_special = |c: char| {
        matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    if json.bytes().all(|byte| byte < 0x7f) {
        return json;
    }
    let spell = |c: char| if is_special(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    json.chars().map(spell).collect()
}

/// Whether the server says that a field is unknown or of the wrong type, for which it uses the status 500.
pub(super) fn is_misfit(message: &str) -> bool {
    message.contains("failed to create typed patch object")
        || (message.contains("failed to convert new object") && !message.contains("conversion webhook"))
}

pub(super) fn failure(write: &Write, refusal: &Refusal) -> Failure {
    let Write { api, id, op, body } = write;
    let verb = if *op == Op::Delete { "delete" } else { "patch" };
    let unknown = || Cause { target: Some(id.clone()), ..refusal.cause(verb, api, id.namespace()) };
    let Refusal::Status { code, message } = refusal else { return Failure::Refused(unknown()) };
    if refusal.denied_by_rbac().is_some() || matches!(code, 401 | 429 | 502..=504) {
        return Failure::Refused(unknown());
    }
    let message = match message.as_str() {
        "" => format!("the API server answered {code}"),
        message if api.kind == GroupKind::SECRET => scrub(message, body),
        message => message.to_owned(),
    };
    // A 500 is the server's own trouble, or a webhook's, except when it says that our fields are wrong.
    let is_servers_fault = *code >= 500 && !is_misfit(&message);
    let is_outdated =
        *code == 409 || (*code == 404 && *op != Op::Create) || message.contains("metadata.uid: Invalid");
    let code = if is_servers_fault { Code::Unreachable } else { Code::WriteFailed };
    let action = if *op == Op::Delete { "deleted" } else { "written" };
    let cause = Cause::about(code, id, format_args!("cannot be {action}: {message}"));
    if is_outdated { Failure::Outdated(cause) } else { Failure::Refused(cause) }
}
