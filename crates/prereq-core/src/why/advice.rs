//! Words that help to find and fix a cause.

use std::cell::OnceCell;

use serde_json::Value;

use crate::{
    Cause, Code, Id, Object, View,
    advice::Choices,
    catalog::Reference,
    check::supply::Suppliers,
    field::items,
    suggest::{Suggester, Suggestion},
};

pub(super) struct Adviser<'a> {
    suggester: Suggester<'a, dyn View + 'a>,
    choices: Choices,
    suppliers: Suppliers<'a>,
}

impl<'a> Adviser<'a> {
    pub(super) fn new<'i>(
        view: &'a dyn View,
        known: &'a [&'a Object],
        expected: impl IntoIterator<Item = &'i Id>,
    ) -> Self {
        Self {
            suggester: Suggester::new(view).expecting(expected),
            choices: Choices::default(),
            suppliers: Suppliers::new(view.catalog(), known),
        }
    }

    /// An unknown in place of `cause`, if a manifest may supply what is lacking without saying so.
    pub(super) fn doubt(&self, forecast: &dyn View, cause: &Cause) -> Option<Cause> {
        let target = cause.target.as_ref()?;
        let supplier = match cause.code {
            Code::NotFound => {
                self.suppliers.creator(target).filter(|_| self.suggester.near_name(target).is_none())
            }
            _ => self.suppliers.filler(self.choices.placeholder(forecast, cause)?),
        }?;
        Some(Cause::about(Code::NotInView, target, format_args!("may be supplied by {supplier}")))
    }

    pub(super) fn instead_of(&self, missing: &Id) -> Option<String> {
        self.suggester.suggest(missing).map(|suggestion| suggestion.to_string())
    }

    /// What to do about `cause`, which no waiting will remove. `forecast` shows the keys that are still to come.
    pub(super) fn advise(
        &self,
        forecast: &dyn View,
        holder: &Object,
        reference: &Reference,
        cause: &Cause,
    ) -> Option<String> {
        let Some(missing) = cause.target.as_ref().filter(|_| cause.code == Code::NotFound) else {
            return self.choices.advise(forecast, reference, cause);
        };
        let suggestion = self.suggester.suggest(missing)?;
        let field = kind_field(forecast, holder, reference, missing, &suggestion);
        Some(field.map_or_else(|| suggestion.to_string(), |field| format!("{suggestion}; set {field}")))
    }

    pub(super) fn finalizers(object: &Object) -> Option<String> {
        let metadata = object.is_terminating().then(|| object.metadata())?;
        let finalizers: Vec<_> = items(&metadata["finalizers"]).iter().filter_map(Value::as_str).collect();
        (!finalizers.is_empty()).then(|| format!("it waits for the finalizers {}", finalizers.join(", ")))
    }
}

/// The field, such as `issuerRef.kind`, by which `holder` could choose the suggested kind.
fn kind_field(
    view: &dyn View,
    holder: &Object,
    reference: &Reference,
    target: &Id,
    suggestion: &Suggestion,
) -> Option<String> {
    let Suggestion::SiblingKind(sibling) = suggestion else { return None };
    let parent = reference.need.field.as_ref()?.strip_suffix(".name")?.rsplit('.').next()?;
    let rules = view.catalog().summary(holder.id().kind())?.references;
    let allows_both = |kinds: &[_]| kinds.contains(target.kind()) && kinds.contains(sibling.kind());
    rules.iter().any(|rule| allows_both(&rule.kinds)).then(|| format!("{parent}.kind"))
}

/// Names the fields of one object as its author would.
pub(super) struct Roles<'a> {
    object: &'a Object,
    tree: OnceCell<Value>,
}

impl<'a> Roles<'a> {
    pub(super) fn of(object: &'a Object) -> Self {
        Self { object, tree: OnceCell::new() }
    }

    /// `volume tls`, `env DB_URL` or `path /api`, if `field` is part of such an entry.
    pub(super) fn at(&self, field: &str) -> Option<String> {
        [(".volumes[", "volume", "name"), (".env[", "env", "name"), (".paths[", "path", "path")]
            .into_iter()
            .find_map(|(list, noun, key)| {
                let start = field.find(list)?;
                let entry = &field[..start + field[start..].find(']')?];
                let pointer = format!("/{}/{key}", entry.replace(']', "").replace(['.', '['], "/"));
                let name = self.tree.get_or_init(|| self.object.value()).pointer(&pointer)?.as_str()?;
                Some(format!("{noun} {name}"))
            })
    }
}
