//! Writes a document as compact JSON and a table of positions, from the events of either parser.

use std::ops::Range;

use foldhash::HashMap;

use super::{Problem, error::Fault, limits, scalar::Scalar};

/// Up to this many keys, comparing every pair is faster than hashing.
const FEW_KEYS: usize = 16;

/// Bytes of the source.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    pub fn new(range: Range<usize>) -> Self {
        Self { start: narrow(range.start), end: narrow(range.end) }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

fn narrow(size: usize) -> u32 {
    u32::try_from(size).expect("the limits keep a document's text and its JSON under 4 GiB")
}

/// One value and its key. Entries are in document order, and hold lengths in the JSON rather than offsets, so
/// a subtree can be copied or sliced out as it is.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub key: Span,
    pub value: Span,
    /// The length of `"key":`; zero for an item of a list.
    key_length: u32,
    value_length: u32,
    descendants: u32,
}

/// A value that owns its text and table.
#[derive(Default)]
pub(super) struct Tree {
    pub json: String,
    pub entries: Vec<Entry>,
}

impl Tree {
    pub fn root(&self) -> Branch<'_> {
        self.branch(0, 0)
    }

    /// The value of entry number `entry`, whose JSON starts at `offset`.
    pub fn branch(&self, entry: usize, offset: usize) -> Branch<'_> {
        let Entry { value_length, descendants, .. } = self.entries[entry];
        Branch {
            key: "",
            json: &self.json[offset..][..value_length as usize],
            entries: &self.entries[entry..=entry + descendants as usize],
        }
    }
}

/// A value within a tree.
#[derive(Clone, Copy)]
pub(super) struct Branch<'a> {
    /// `"key":`, or nothing.
    pub key: &'a str,
    pub json: &'a str,
    /// Its own entry, then those of its descendants.
    pub entries: &'a [Entry],
}

impl<'a> Branch<'a> {
    pub fn is_map(self) -> bool {
        self.json.starts_with('{')
    }

    pub fn is_list(self) -> bool {
        self.json.starts_with('[')
    }

    pub fn children(self) -> impl Iterator<Item = Branch<'a>> {
        let (mut json, mut entries) = (self.json, &self.entries[1..]);
        std::iter::from_fn(move || {
            let entry = entries.first()?;
            // Every child follows one byte: a bracket or a comma.
            let (key, rest) = json[1..].split_at(entry.key_length as usize);
            let (value, own);
            (value, json) = rest.split_at(entry.value_length as usize);
            (own, entries) = entries.split_at(entry.descendants as usize + 1);
            Some(Branch { key, json: value, entries: own })
        })
    }

    pub fn height(self) -> usize {
        usize::from(self.is_map() || self.is_list()) + self.children().map(Self::height).max().unwrap_or(0)
    }

    /// The memory that a copy takes.
    pub fn size(self) -> usize {
        self.json.len() + size_of_val(self.entries)
    }

    pub fn to_tree(self) -> Tree {
        Tree { json: self.json.into(), entries: self.entries.into() }
    }
}

/// A map or list that has begun and not ended.
struct Open {
    entry: usize,
    offset: usize,
    is_map: bool,
}

#[derive(Default)]
pub(super) struct Builder {
    tree: Tree,
    open: Vec<Open>,
    /// The entry of a key that waits for its value.
    keyed: Option<Entry>,
}

impl Builder {
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn wants_key(&self) -> bool {
        self.keyed.is_none() && self.open.last().is_some_and(|open| open.is_map)
    }

    /// Adds a key or a value, whichever is due.
    pub fn scalar(&mut self, scalar: &Scalar<'_>, span: Span) -> Result<(), Fault> {
        let fault = |message| Fault::syntax(span.range().start, message);
        if self.wants_key() {
            self.separate();
            let start = self.tree.json.len();
            scalar.write_key(&mut self.tree.json).map_err(fault)?;
            self.tree.json.push(':');
            let key_length = narrow(self.tree.json.len() - start);
            self.keyed = Some(Entry { key: span, key_length, ..Entry::default() });
        } else {
            let entry = self.next_entry(span);
            let start = self.tree.json.len();
            scalar.write_value(&mut self.tree.json).map_err(fault)?;
            self.tree.entries.push(Entry { value_length: narrow(self.tree.json.len() - start), ..entry });
        }
        Ok(())
    }

    pub fn begin(&mut self, is_map: bool, span: Span) -> Result<(), Fault> {
        self.admit_collection(1, span)?;
        let entry = self.next_entry(span);
        self.open.push(Open { entry: self.tree.entries.len(), offset: self.tree.json.len(), is_map });
        self.tree.entries.push(entry);
        self.tree.json.push(if is_map { '{' } else { '[' });
        Ok(())
    }

    /// Ends the innermost map or list at the source offset `end`, and returns it.
    pub fn end(&mut self, end: usize) -> Branch<'_> {
        let open = self.open.pop().expect("both parsers balance their events");
        self.tree.entries[open.entry].value.end = narrow(end);
        self.close(&open);
        if open.is_map && has_repeated_keys(self.tree.branch(open.entry, open.offset)) {
            let map = self.tree.branch(open.entry, open.offset).to_tree();
            self.tree.entries.truncate(open.entry + 1);
            self.tree.json.truncate(open.offset + 1);
            let last: HashMap<&str, usize> =
                map.root().children().map(|member| member.key).zip(0..).collect();
            for (_, member) in
                map.root().children().enumerate().filter(|(at, member)| last[member.key] == *at)
            {
                self.copy_member(member);
            }
            self.close(&open);
        }
        self.tree.branch(open.entry, open.offset)
    }

    /// Adds a copy of a map or list as the value that is due, written at `span`, and returns the copy.
    pub fn copy_value(&mut self, value: Branch<'_>, span: Span) -> Result<Branch<'_>, Fault> {
        self.admit_collection(value.height(), span)?;
        let Entry { value_length, descendants, .. } = value.entries[0];
        let entry = Entry { value_length, descendants, ..self.next_entry(span) };
        let (index, offset) = (self.tree.entries.len(), self.tree.json.len());
        self.tree.entries.push(entry);
        self.tree.entries.extend(&value.entries[1..]);
        self.tree.json.push_str(value.json);
        Ok(self.tree.branch(index, offset))
    }

    /// Adds a copy of another map's key and value to the innermost map.
    pub fn copy_member(&mut self, member: Branch<'_>) {
        self.separate();
        self.tree.json.extend([member.key, member.json]);
        self.tree.entries.extend(member.entries);
    }

    /// Removes the member that was written last, given a copy of its value.
    pub fn remove_last(&mut self, member: &Tree) {
        let (json, entries) = (&mut self.tree.json, &mut self.tree.entries);
        entries.truncate(entries.len() - member.entries.len());
        json.truncate(json.len() - member.json.len() - member.entries[0].key_length as usize);
        if json.ends_with(',') {
            json.pop();
        }
    }

    /// The finished value. The builder keeps its buffers for the next one.
    pub fn finish(&mut self) -> Tree {
        // A small tree is copied to an allocation that fits; copying a big one would double the peak.
        let mut tree = if self.tree.json.len() < 1 << 20 {
            self.tree.root().to_tree()
        } else {
            std::mem::take(&mut self.tree)
        };
        tree.json.shrink_to_fit();
        tree.entries.shrink_to_fit();
        self.clear();
        tree
    }

    pub fn clear(&mut self) {
        self.tree.json.clear();
        self.tree.entries.clear();
        self.open.clear();
        self.keyed = None;
    }

    fn admit_collection(&self, height: usize, span: Span) -> Result<(), Fault> {
        let offset = span.range().start;
        if self.wants_key() {
            Err(Fault::syntax(offset, "a key is a map or a list; if this is a template, render it first"))
        } else if self.depth() + height > limits::DEPTH {
            Err(Fault { offset, problem: Problem::TooDeep })
        } else {
            Ok(())
        }
    }

    fn next_entry(&mut self, value: Span) -> Entry {
        let entry = self.keyed.take().unwrap_or_else(|| {
            self.separate();
            Entry::default()
        });
        Entry { value, ..entry }
    }

    fn separate(&mut self) {
        if !matches!(self.tree.json.as_bytes().last(), None | Some(b'{' | b'[')) {
            self.tree.json.push(',');
        }
    }

    fn close(&mut self, open: &Open) {
        self.tree.json.push(if open.is_map { '}' } else { ']' });
        let descendants = narrow(self.tree.entries.len() - open.entry - 1);
        let entry = &mut self.tree.entries[open.entry];
        entry.value_length = narrow(self.tree.json.len() - open.offset);
        entry.descendants = descendants;
    }
}

fn has_repeated_keys(map: Branch<'_>) -> bool {
    let mut few = [""; FEW_KEYS];
    for (count, member) in map.children().enumerate() {
        if count == FEW_KEYS {
            let mut seen = foldhash::HashSet::default();
            return !map.children().all(|member| seen.insert(member.key));
        }
        if few[..count].contains(&member.key) {
            return true;
        }
        few[count] = member.key;
    }
    false
}
