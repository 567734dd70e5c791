//! Sorts the documents of a file into objects, notices and other YAML.

use prereq_core::manifest::{self, Error, Manifest, Reason, Skipped, Source};

use super::{Code, Notice, Severity, part::Part};

/// Marks a document as the configuration of a tool, never to be applied.
const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";

/// Reads a file that the user named, or else one that a walk came across.
pub(super) fn read(source: Result<Source, Error>, is_named: bool) -> Part {
    let source = match source {
        Ok(source) => source,
        Err(error) => return Part { notices: vec![error.into()], ..Part::default() },
    };
    let loaded = manifest::load(&source);
    let mut part = Part::default();
    // Other tools' files need not be YAML that kubectl reads. NULs may be hiding the word, as in UTF-16.
    let is_foreign = !is_named && !source.text().contains("apiVersion") && !source.text().contains('\0');
    if !is_foreign {
        part.notices.extend(loaded.errors.into_iter().map(Notice::from));
    } else if let Some(error) = loaded.errors.into_iter().next() {
        part.notices.push(Notice { severity: Severity::Note, ..error.into() });
        part.passed_over += 1;
    }
    for skipped in loaded.skipped {
        match objection(&skipped).filter(|_| !is_foreign || has_metadata(&skipped)) {
            Some(code) => part.notices.push(Notice::new(code, skipped.location, skipped.reason.to_string())),
            None => part.passed_over += 1,
        }
    }
    part.manifests.reserve_exact(loaded.manifests.len());
    for manifest in loaded.manifests {
        admit(manifest, &mut part);
    }
    part
}

fn has_metadata(skipped: &Skipped) -> bool {
    skipped.document.as_ref().is_some_and(|document| document.root().get("metadata").is_some())
}

/// Whether a document that is no object looks as if it was meant to be one.
fn objection(skipped: &Skipped) -> Option<Code> {
    let has_spec = || skipped.document.as_ref().is_some_and(|document| document.root().get("spec").is_some());
    match skipped.reason {
        Reason::Untyped => None,
        Reason::NoName if !has_metadata(skipped) && !has_spec() => None,
        Reason::NoName | Reason::NoKind | Reason::NoApiVersion => Some(Code::Incomplete),
        Reason::AfterEnd => Some(Code::DroppedDocument),
    }
}

/// Adds `manifest` to `part`, unless it is no object for a cluster or its identity is encrypted.
pub(super) fn admit(manifest: Manifest, part: &mut Part) {
    let id = manifest.id();
    let identity = [id.kind().kind(), id.name(), id.namespace().unwrap_or_default()];
    if identity.iter().any(|text| text.starts_with("ENC[")) && manifest.is_encrypted() {
        let notice = Notice::new(
            Code::Encrypted,
            manifest.location(),
            "SOPS has encrypted the kind or name of this object",
        );
        part.add_gap(
            notice.with_help("encrypt only the values: sops --encrypted-regex '^(data|stringData)$'"),
            None,
        );
    } else if manifest.object().annotation(LOCAL_CONFIG).is_some_and(|value| value != "false") {
        part.passed_over += 1;
    } else {
        part.manifests.push(manifest);
    }
}
