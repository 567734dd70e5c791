//! The annotation in which a merged output records the parts that it holds.
//!
//! `1;Link.example.test/west=<marks>;…`: a format version, then a group per kind and namespace. `<marks>` is
//! base64 of nine bytes a part: six that stand for its id and three for its entries. Names would overflow
//! the 256 KiB that annotations may have at about 5,000 parts; this does so at about 21,000.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use foldhash::HashMap;
use prereq_core::{Digest, GroupKind, Id};

pub(crate) const PARTS_ANNOTATION: &str = "prereq/parts";
const VERSION: &str = "1";

/// Stands for a part's id. It is stored, so its derivation must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PartMark([u8; 6]);

impl PartMark {
    pub(crate) fn of(part: &Id) -> Self {
        let text = format!("{}/{}/{}", part.kind(), part.namespace().unwrap_or_default(), part.name());
        Self(prefix(Digest::of_bytes(text.as_bytes())))
    }
}

fn prefix<const N: usize>(digest: Digest) -> [u8; N] {
    std::array::from_fn(|index| digest.as_bytes()[index])
}

/// A part and its entries.
type Marks = (PartMark, [u8; 3]);

/// The parts of one kind in one namespace.
pub(crate) struct Group {
    pub(crate) kind: GroupKind,
    pub(crate) namespace: Option<String>,
    pub(crate) parts: Vec<PartMark>,
}

#[derive(Default)]
pub(crate) struct Record {
    pub(crate) groups: Vec<Group>,
    contents: HashMap<PartMark, [u8; 3]>,
}

impl Record {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut sections = text.split(';');
        sections.next().filter(|version| *version == VERSION)?;
        let mut record = Self::default();
        for section in sections {
            let (place, marks) = section.split_once('=')?;
            let (kind, namespace) = place.split_once('/')?;
            let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
            let marks = BASE64_STANDARD.decode(marks).ok()?;
            let (marks, []) = marks.as_chunks::<9>() else { return None };
            let mut parts = Vec::with_capacity(marks.len());
            for mark in marks {
                parts.push(PartMark(*mark.first_chunk()?));
                record.contents.insert(PartMark(*mark.first_chunk()?), *mark.last_chunk()?);
            }
            let namespace = Some(namespace.to_owned()).filter(|namespace| !namespace.is_empty());
            record.groups.push(Group { kind: GroupKind::new(group, kind), namespace, parts });
        }
        Some(record)
    }

    pub(crate) fn write<'a>(parts: impl Iterator<Item = (&'a Id, PartMark, Digest)>) -> String {
        let mut groups: BTreeMap<_, Vec<Marks>> = BTreeMap::new();
        for (id, mark, content) in parts {
            groups.entry((id.kind(), id.namespace())).or_default().push((mark, prefix(content)));
        }
        let section = |((kind, namespace), mut marks): ((&GroupKind, Option<&str>), Vec<Marks>)| {
            marks.sort_unstable();
            let bytes: Vec<u8> =
                marks.into_iter().flat_map(|(id, content)| id.0.into_iter().chain(content)).collect();
            format!("{kind}/{}={}", namespace.unwrap_or_default(), BASE64_STANDARD.encode(bytes))
        };
        [VERSION.to_owned()].into_iter().chain(groups.into_iter().map(section)).collect::<Vec<_>>().join(";")
    }

    /// Whether the output holds some revision of this part.
    pub(crate) fn holds(&self, part: PartMark) -> bool {
        self.contents.contains_key(&part)
    }

    /// Whether the output holds these very entries of the part.
    pub(crate) fn holds_content(&self, part: PartMark, content: Digest) -> bool {
        self.contents.get(&part) == Some(&prefix(content))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn what_is_written_reads_back(names in prop::collection::vec(("[ab]?", "[a-z]{1,9}"), 0..9), noise in "[;=/.A1é]?", at: prop::sample::Index) {
            let id = |(namespace, name): &(String, String)| {
                Id::new(GroupKind::of("example.test", "Route"), Some(&**namespace).filter(|it| !it.is_empty()), name)
            };
            let (ids, content): (Vec<Id>, _) = (names.iter().map(id).collect(), Digest::of_bytes(b"entries"));
            let mut text = Record::write(ids.iter().map(|id| (id, PartMark::of(id), content)));
            let record = Record::parse(&text).unwrap();
            prop_assert!(ids.iter().all(|id| record.holds_content(PartMark::of(id), content)));

            text.insert_str(at.index(text.len()), &noise);
            let groups = Record::parse(&text).map(|record| record.groups).unwrap_or_default();
            prop_assert!(groups.iter().map(|group| group.parts.len()).sum::<usize>() <= ids.len());
        }
    }

    /// Clusters hold this text, so a later release has to read it the same way.
    #[test]
    fn the_stored_format_is_fixed() {
        let part = Id::new(GroupKind::of("example.test", "Route"), Some("shop"), "web");
        let (mark, content) = (PartMark::of(&part), Digest::of_bytes(b"entries"));
        let text = "1;Route.example.test/shop=sB7wETBiPEMc";
        assert_eq!(Record::write([(&part, mark, content)].into_iter()), text);

        let record = Record::parse(text).unwrap();
        assert_eq!(
            (&record.groups[0].kind, record.groups[0].namespace.as_deref()),
            (part.kind(), Some("shop"))
        );
        assert!(
            record.holds_content(mark, content) && !record.holds_content(mark, Digest::of_bytes(b"other"))
        );
        assert!(["", "2", "1;x", "1;A/b=AAAA"].iter().all(|text| Record::parse(text).is_none()));
    }
}
