//! From the causes of unmet needs to findings and their severities.

use foldhash::HashMap;
use rayon::prelude::*;
use smol_str::SmolStr;

use super::{Checker, Finding, Report, Severity, cycle, subject::Subject, supply::Suppliers};
use crate::{
    Cause, Code, GroupKind, Id, Lookup, Object, Target, View,
    advice::{Choices, field_at_fault, lacking},
    catalog::{Forecast, Impact, Reference},
    suggest::{Suggester, Suggestion},
};

/// Fewer objects than this are judged sooner than another thread takes them over.
const RUN: usize = 128;

pub(super) struct Judge<'a, V: ?Sized> {
    checker: &'a Checker<'a, V>,
    forecast: &'a Forecast<'a, V>,
    suggester: Suggester<'a, Forecast<'a, V>>,
    choices: Choices,
    suppliers: Suppliers<'a>,
}

/// What was learnt from some of the objects.
#[derive(Default)]
struct Progress {
    report: Report,
    /// Where a cycle could pass through.
    awaited: Vec<cycle::Event>,
}

impl<'a, V: View + Sync + ?Sized> Judge<'a, V> {
    pub fn new(checker: &'a Checker<'a, V>, forecast: &'a Forecast<'a, V>, input: &'a [&'a Object]) -> Self {
        let suggester = Suggester::new(forecast).expecting(forecast.provided());
        let suppliers = Suppliers::new(checker.catalog, input);
        Self { checker, forecast, suggester, choices: Choices::default(), suppliers }
    }

    pub fn all(&self, subjects: &[Subject<'_>]) -> Report {
        let mut kinds: HashMap<&GroupKind, Option<Cause>> = HashMap::default();
        for id in subjects.iter().map(|subject| subject.object.id()) {
            kinds.entry(id.kind()).or_insert_with(|| self.unserved(id));
        }
        let run = |run: &[Subject<'_>]| {
            let mut progress = Progress::default();
            for &subject in run {
                self.object(subject, kinds[subject.object.id().kind()].as_ref(), &mut progress);
            }
            progress
        };
        let runs: Vec<Progress> = if subjects.len() <= RUN {
            vec![run(subjects)]
        } else {
            subjects.par_chunks(RUN).map(run).collect()
        };
        let (mut report, mut awaited) = (Report::default(), Vec::new());
        for progress in runs {
            report.absorb(progress.report);
            awaited.extend(progress.awaited);
        }
        for (subject, finding) in cycle::find(self.checker, self.forecast, subjects, awaited) {
            report.absorb(subject.report(vec![finding]));
        }
        report
    }

    /// Why objects like `id` cannot be written, or may not be.
    fn unserved(&self, id: &Id) -> Option<Cause> {
        let (catalog, kind) = (self.checker.catalog, id.kind());
        let is_defined =
            catalog.definition(kind).is_some_and(|crd| self.checker.view.get(crd).object(crd).is_ok());
        match self.checker.cluster {
            _ if is_defined => None,
            // No object has an empty name, so nothing has to be listed for the answer.
            Some(cluster) => match cluster.get(&Id::new(kind.clone(), None, "")) {
                Lookup::Unavailable(cause)
                    if matches!(cause.code, Code::KindNotInstalled | Code::Unreachable) =>
                {
                    Some(cause)
                }
                _ => None,
            },
            None => (!catalog.is_native(kind))
                .then(|| Cause::new(Code::KindNotInstalled, format!("the input has no CRD for {kind}"))),
        }
    }

    fn object(&self, subject: Subject<'_>, unserved: Option<&Cause>, progress: &mut Progress) {
        let Subject { position, object } = subject;
        let (catalog, id) = (self.checker.catalog, object.id());
        let mut findings = Vec::new();
        if let Some(cause) = unserved {
            let finding = Finding { position, ..self.about_kind(id, cause) };
            let any = Id::new(GroupKind::CRD, None, &format!("*.{}", id.kind().group()));
            if (self.checker.is_external)(&any) { &mut progress.report.external } else { &mut findings }
                .push(finding);
        }
        for cause in catalog.malformed_annotations(object) {
            let field = cause.field.unwrap_or_default();
            findings.push(Finding::new(cause.code, Severity::Error, id, &field, cause.message));
        }
        for reference in
            catalog.references(object).iter().filter(|reference| reference.impact != Impact::None)
        {
            progress.awaited.extend(cycle::awaited(reference));
            for cause in self.forecast.judge(&reference.need) {
                let finding = Finding { position, ..Self::describe(id, reference, &cause) };
                if self.is_external(&cause, reference) {
                    progress.report.external.push(finding);
                } else {
                    findings.push(self.weigh(finding, reference, &cause));
                }
            }
        }
        progress.report.absorb(subject.report(findings));
    }

    fn about_kind(&self, id: &Id, cause: &Cause) -> Finding {
        let (severity, consequence) = match self.checker.cluster {
            None => (Severity::Note, "cannot be created without it"),
            Some(_) if cause.is_unknown() => (Severity::Warning, "cannot be created while that lasts"),
            Some(_) => (Severity::Error, "cannot be created without it"),
        };
        let finding = Finding::new(cause.code, severity, id, "kind", cause.message.clone());
        Finding { consequence: SmolStr::new_static(consequence), ..finding }
    }

    /// The finding at the severity that the reference alone gives it.
    fn describe(id: &Id, reference: &Reference, cause: &Cause) -> Finding {
        let target = &reference.need.target;

        let severity = match reference.impact {
            Impact::Breaks if !reference.guessed && !cause.is_unknown() => Severity::Error,
            Impact::Breaks | Impact::Degrades => Severity::Warning,
            Impact::Harmless | Impact::None => Severity::Note,
        };
        let field = field_at_fault(reference, cause).unwrap_or_default();
        let detail = match target {
            _ if let Some(lacking) = lacking(cause) => Some(lacking.into()),
            Target::Set(_) | Target::Unresolved(..) if cause.target.is_none() => {
                Some(target.to_string().into())
            }
            _ => None,
        };
        let message = match (cause.code, target) {
            (Code::NotFound, _) => cause.message.replacen(" not found", " does not exist", 1),
            (Code::NoMatch, Target::Set(query)) if !query.selector.is_empty() => match &query.namespace {
                Some(namespace) => format!("{cause} in namespace {namespace}"),
                None => cause.message.clone(),
            },
            (Code::Unresolved, _) => format!("could not verify {target}: it still holds a variable"),
            _ if cause.is_unknown() => format!("could not verify {target}: {cause}"),
            (Code::KindNotInstalled, _) => format!("{target} does not exist: {cause}"),
            _ => cause.message.clone(),
        };
        Finding {
            target: cause.target.clone(),
            detail,
            consequence: reference.consequence.clone(),
            ..Finding::new(cause.code, severity, id, field, message)
        }
    }

    /// Declaring a target external excuses its absence, and not the faults of one that is there.
    fn is_external(&self, cause: &Cause, reference: &Reference) -> bool {
        let is_external = self.checker.is_external;
        let is_present = match cause.code {
            Code::MissingKey => self.choices.placeholder(self.forecast, cause).is_none(),
            code => matches!(code, Code::MissingPort | Code::MissingSection),
        };
        !is_present
            && match &reference.need.target {
                Target::Set(query) => {
                    is_external(&Id::new(query.kind.clone(), query.namespace.as_deref(), "*"))
                }
                Target::Unresolved(kind, written) => {
                    let (namespace, name) = written
                        .split_once('/')
                        .map_or((None, &**written), |(namespace, name)| (Some(namespace), name));
                    is_external(&Id::new(kind.clone(), namespace, name))
                }
                named => cause.code != Code::NotPermitted && named.ids().iter().any(is_external),
            }
    }

    /// Adds advice, and lowers the severity if there is reason to think that the need will be met after all.
    fn weigh(&self, mut finding: Finding, reference: &Reference, cause: &Cause) -> Finding {
        let missing = cause.target.as_ref().filter(|_| cause.code == Code::NotFound);
        finding.suggestion = missing.and_then(|missing| self.suggester.suggest(missing));
        finding.help = (finding.suggestion.as_ref().map(ToString::to_string))
            .or_else(|| self.choices.advise(self.forecast, reference, cause));
        let is_slip = matches!(finding.suggestion, Some(Suggestion::NearName(_)));
        if reference.other_install && finding.code == Code::NotFound && self.checker.cluster.is_none() {
            finding.severity = finding.severity.min(if is_slip { Severity::Warning } else { Severity::Note });
        } else if finding.code == Code::Forbidden && finding.field == "metadata.namespace" {
            // Whoever has rights in one namespace only can never read the Namespace itself.
            finding.severity = Severity::Note;
        } else if !is_slip
            && finding.severity != Severity::Note
            && let Some(excuse) = self.excuse(&finding, cause)
        {
            finding.severity = Severity::Warning;
            finding.help = Some(match finding.suggestion.take() {
                Some(suggestion) => format!("{suggestion}; or {excuse}"),
                None => excuse,
            });
        }
        finding
    }

    fn excuse(&self, finding: &Finding, cause: &Cause) -> Option<String> {
        if let Some(empty) = self.choices.placeholder(self.forecast, cause) {
            return Some(format!("it is empty, and {} may fill it", self.suppliers.filler(empty)?));
        }
        let missing = finding.target.as_ref().filter(|_| finding.code == Code::NotFound);
        if let Some((missing, supplier)) = missing.and_then(|id| Some((id, self.suppliers.creator(id)?))) {
            let (kind, name) = (missing.kind().kind(), missing.name());
            let place = missing.namespace().filter(|own| Some(*own) != supplier.namespace());
            let place = place.map(|namespace| format!("{namespace}/")).unwrap_or_default();
            return Some(format!(
                "{supplier} may create it; if so, annotate that with `prereq/provides: {kind}/{place}{name}`"
            ));
        }
        let namespace = finding.target.as_ref().unwrap_or(&finding.object).namespace();
        let gap = self.checker.gaps.iter().filter(|_| finding.is_absence()).find(|gap| {
            gap.namespace.is_none() || namespace.is_none() || gap.namespace.as_deref() == namespace
        })?;
        Some(format!("it may be in what could not be read at {}", gap.place))
    }
}
