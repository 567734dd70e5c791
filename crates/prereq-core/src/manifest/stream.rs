//! Splits a file into documents, as kubectl does before it parses any.

use std::ops::Range;

use rayon::prelude::*;

use super::{
    Document, Error, Location, Problem, Reason, Source,
    builder::{Builder, Span},
    error::Fault,
    json, limits,
    yaml::{self, AliasBudget, Parsed},
};

/// Less text than this is parsed sooner than threads start.
pub(super) const PARALLEL_BYTES: usize = 16 << 10;

/// The most documents that a thread takes at a time, so that none is left idle at the end.
const RUN: usize = 256;

/// One thing found in a file.
pub(super) enum Item {
    Document(Document, Extent),
    /// Content after the end of a document, with no `---` before it.
    Trailing(Location),
    Error(Error),
}

/// Where one document lies in its file, and in which syntax.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    Json(Span),
    Yaml(Span),
}

impl Extent {
    fn parse(self, file: &str, builder: &mut Builder, budget: &AliasBudget) -> Result<Parsed, Fault> {
        match self {
            Self::Json(span) => json::parse(file, span.range(), builder)
                .map(|tree| Parsed { tree: Some(tree), trailing: None }),
            Self::Yaml(span) => yaml::parse(file, span.range(), builder, budget),
        }
    }

    /// The document that [`read`] found here.
    pub fn read_again(self, source: &Source) -> Document {
        let text = source.text();
        let parsed = self.parse(text, &mut Builder::default(), &AliasBudget::for_file(text.len()));
        let tree = parsed.ok().and_then(|parsed| parsed.tree).expect("the same text was a document before");
        Document::new(source.clone(), tree)
    }
}

/// A document that has not been parsed yet, or what stands in its place.
type Piece = Result<Extent, Box<Fault>>;

/// The plain documents of a YAML or JSON file, without the empty ones. Lists are left as they are.
pub fn documents(source: &Source) -> Result<Vec<Document>, Error> {
    let document = |item| match item {
        Item::Document(document, _) => Ok(document),
        Item::Trailing(location) => Err(Error { location, problem: Problem::NotAnObject(Reason::AfterEnd) }),
        Item::Error(error) => Err(error),
    };
    read(source, |item| [document(item)])?.into_iter().collect()
}

/// Parses every document, and hands each to `convert` on the thread that parsed it. The results are in order.
pub(super) fn read<I>(source: &Source, convert: impl Fn(Item) -> I + Sync) -> Result<Vec<I::Item>, Error>
where
    I: IntoIterator<Item: Send>,
{
    let text = source.text();
    let (pieces, json_fault) = split(text);
    if pieces.len() > limits::OBJECTS {
        return Err(source.error(Fault { offset: 0, problem: Problem::TooMany }));
    }
    let budget = AliasBudget::for_file(text.len());
    let parse = |(mut builder, mut results): (Builder, Vec<I::Item>), (number, piece): (usize, Piece)| {
        let parsed = piece
            .map_err(|fault| *fault)
            .and_then(|extent| Ok((extent.parse(text, &mut builder, &budget)?, extent)));
        match parsed {
            Ok((Parsed { tree, trailing }, extent)) => {
                let tree = tree.filter(|tree| tree.json != "null");
                let document = tree.map(|tree| Item::Document(Document::new(source.clone(), tree), extent));
                let trailing = trailing.map(|at| Item::Trailing(source.locate(at..at)));
                results.extend(document.into_iter().chain(trailing).flat_map(&convert));
            }
            Err(fault) if fault.problem == Problem::TooManyAliases => return Err(source.error(fault)),
            Err(fault) => {
                let is_json = number == 0 && matches!(fault.problem, Problem::Syntax(_));
                let fault = json_fault.clone().filter(|_| is_json).unwrap_or(fault);
                results.extend(convert(Item::Error(source.error(fault))));
            }
        }
        Ok((builder, results))
    };
    if text.len() < PARALLEL_BYTES || pieces.len() == 1 {
        return pieces
            .into_iter()
            .enumerate()
            .try_fold(Default::default(), parse)
            .map(|(_, results)| results);
    }
    let runs = pieces.into_par_iter().enumerate().with_max_len(RUN).try_fold(Default::default, parse);
    let runs: Vec<Vec<I::Item>> =
        runs.map(|run| run.map(|(_, results)| results)).collect::<Result<_, _>>()?;
    let mut results = Vec::with_capacity(runs.iter().map(Vec::len).sum());
    results.extend(runs.into_iter().flatten());
    Ok(results)
}

/// Text that starts with `{` is JSON for as long as that works; unless two values were JSON, the rest is YAML.
/// If the first document turns out to be neither, the fault returned is the better one to report.
fn split(text: &str) -> (Vec<Piece>, Option<Fault>) {
    if !text.trim_start().starts_with('{') {
        return (split_yaml(text, 0), None);
    }
    let (values, fault) = json::split(text);
    let end = values.last().map_or(0, |value| value.end);
    let mut pieces: Vec<Piece> = values.into_iter().map(|value| Ok(Extent::Json(Span::new(value)))).collect();
    match fault {
        Some(fault) if pieces.is_empty() => {
            let looks_like_json = text.trim_start()[1..].trim_start().starts_with('"');
            return (split_yaml(text, 0), looks_like_json.then_some(fault));
        }
        Some(_) if pieces.len() == 1 => pieces.extend(split_yaml(text, end)),
        fault => pieces.extend(fault.map(|fault| Err(fault.into()))),
    }
    (pieces, None)
}

fn split_yaml(text: &str, from: usize) -> Vec<Piece> {
    let document = |range: Range<usize>| {
        let content = text[range.clone()].trim_start_matches('\u{feff}');
        (!content.is_empty()).then(|| Ok(Extent::Yaml(Span::new(range.end - content.len()..range.end))))
    };
    let later = memchr::memmem::find_iter(&text.as_bytes()[from..], "\n---").map(|at| from + at + 1);
    let mut pieces = Vec::new();
    let mut start = from;
    for separator in text[from..].starts_with("---").then_some(from).into_iter().chain(later) {
        pieces.extend(document(start..separator));
        start = text[separator..].find('\n').map_or(text.len(), |at| separator + at + 1);
        let rest = text[separator + 3..start].trim();
        if !rest.is_empty() && !rest.starts_with('#') {
            pieces.push(Err(Fault::syntax(separator, "only a comment may follow `---` on its line").into()));
        }
        if pieces.len() > limits::OBJECTS {
            break;
        }
    }
    pieces.extend(document(start..text.len()));
    pieces
}
