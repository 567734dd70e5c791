//! `why -o json`.

use std::io::{self, Write};

use prereq_core::{
    Cause, Code, Id,
    why::{Answer, Why},
};
use serde::Serialize;

use crate::{question::Reply, terminal};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    objects: Vec<InSet<'a, Answer<'a>>>,
    root_causes: Vec<InSet<'a, RootCause<'a>>>,
    unverified: Vec<InSet<'a, &'a Cause>>,
}

#[derive(Serialize)]
struct InSet<'a, T> {
    #[serde(flatten)]
    item: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    set: Option<&'a str>,
}

#[derive(Serialize)]
struct RootCause<'a> {
    code: Code,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<&'a Id>,
    message: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<&'a str>,
    holds: Vec<&'a Id>,
    degrades: Vec<&'a Id>,
}

pub(super) fn write(out: &mut impl Write, replies: &[Reply<Why>]) -> io::Result<()> {
    let mut document = Document::default();
    for reply in replies {
        let (why, set) = (&reply.answer, reply.set_name());
        document
            .objects
            .extend(why.subjects().filter_map(|id| why.answer(id)).map(|item| InSet { item, set }));
        document.unverified.extend(super::unverified(reply).into_iter().map(|item| InSet { item, set }));
        for group in why.groups() {
            let ids = |is_mild| {
                group
                    .holders
                    .iter()
                    .filter(|one| one.consequence.is_some() == is_mild)
                    .map(|one| one.id)
                    .collect()
            };
            let Cause { code, target, message, .. } = group.cause;
            let item = RootCause {
                code: *code,
                target: target.as_ref(),
                message,
                help: group.help,
                holds: ids(false),
                degrades: ids(true),
            };
            document.root_causes.push(InSet { item, set });
        }
    }
    terminal::write_json(out, &document)
}
