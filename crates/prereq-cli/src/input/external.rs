//! Objects that someone else supplies.

use std::str::FromStr;

use glob::{MatchOptions, Pattern};
use prereq_core::Id;
use serde::Deserialize;

/// `KIND/[NAMESPACE/]NAME`, with globs. The kind may be in any case, and may carry its group: `Issuer.cert-manager.io`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct External {
    kind: Pattern,
    namespace: Option<Pattern>,
    name: Pattern,
}

impl External {
    /// Whether it covers `id`. Without a namespace, it covers every namespace.
    pub fn matches(&self, id: &Id) -> bool {
        let any_case = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        self.name.matches(id.name())
            && self
                .namespace
                .as_ref()
                .is_none_or(|namespace| namespace.matches(id.namespace().unwrap_or_default()))
            && (self.kind.matches_with(id.kind().kind(), any_case)
                || self.kind.matches_with(&id.kind().to_string(), any_case))
    }
}

impl FromStr for External {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pattern = |part: &str| {
            Pattern::new(part).map_err(|error| format!("{text:?} is no valid pattern: {}", error.msg))
        };
        let parts: Vec<&str> = text.split('/').collect();
        match parts[..] {
            [kind, ref namespace @ .., name] if namespace.len() <= 1 && !parts.contains(&"") => Ok(Self {
                kind: pattern(kind)?,
                namespace: namespace.first().copied().map(pattern).transpose()?,
                name: pattern(name)?,
            }),
            _ => Err(format!("{text:?} is not KIND/NAME or KIND/NAMESPACE/NAME")),
        }
    }
}

impl TryFrom<String> for External {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use prereq_core::GroupKind;

    use super::*;

    #[test]
    fn a_pattern_may_leave_out_the_namespace_and_the_group() {
        let id = Id::new(GroupKind::new("cert-manager.io", "Issuer"), Some("shop"), "corp-ca");
        let matches = |text: &str| text.parse::<External>().map(|external| external.matches(&id));
        for text in ["issuer/corp-ca", "Issuer.cert-manager.io/shop/corp-*", "*/shop/*"] {
            assert_eq!(matches(text), Ok(true), "{text}");
        }
        for text in ["Secret/corp-ca", "Issuer/other/*", "Issuer.other.io/*", "Issuer/corp"] {
            assert_eq!(matches(text), Ok(false), "{text}");
        }
        for text in ["Issuer", "Issuer//a", "a/b/c/d", "Issuer/["] {
            assert!(matches(text).is_err(), "{text}");
        }
    }
}
