//! Text with fields filled in, such as `<$.metadata.name>-tls`.

use serde::Deserialize;

use super::{Path, Place, text};

/// Text in which each `<PATH>` stands for that field's value.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "String"))]
#[serde(try_from = "String")]
pub(crate) struct Template {
    pieces: Vec<(String, Path)>,
    end: String,
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let (mut pieces, mut rest) = (Vec::new(), source.as_str());
        while let Some((before, open)) = rest.split_once('<') {
            let (path, after) = open.split_once('>').ok_or_else(|| format!("{source:?} lacks a `>`"))?;
            pieces.push((before.to_owned(), Path::parse(path)?));
            rest = after;
        }
        Ok(Self { pieces, end: rest.to_owned() })
    }
}

impl Template {
    /// The paths that the template reads.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.pieces.iter().map(|(_, path)| path)
    }

    /// The text, unless a field is not set.
    pub(crate) fn fill(&self, place: &Place<'_, '_>) -> Option<String> {
        let mut filled = String::new();
        for (before, path) in &self.pieces {
            filled.extend([before.as_str(), &text(place.first(path)?).filter(|text| !text.is_empty())?]);
        }
        Some(filled + &self.end)
    }
}
