//! Joins shared entries and drops dangling ones.

use foldhash::HashMap;
use prereq_core::{Cause, Code, Id};

use super::Entry;

pub(crate) struct Merged<E> {
    /// Ordered by key, with every need provided.
    pub(crate) entries: Vec<E>,
    /// For each part that was given, why some of its entries are not among them.
    pub(crate) drops: Vec<Vec<Cause>>,
}

/// One part's entry.
struct Item<'a, E> {
    part: usize,
    entry: &'a E,
    key: usize,
    needs: Vec<usize>,
    is_dropped: bool,
}

/// All that concerns one key, as indexes of items.
struct Node<K> {
    key: K,
    providers: Vec<usize>,
    dependants: Vec<usize>,
    live_providers: usize,
}

struct Graph<'a, E: Entry> {
    items: Vec<Item<'a, E>>,
    nodes: Vec<Node<E::Key>>,
    drops: Vec<Vec<Cause>>,
}

/// Merges the entries of `parts`. Where two conflict, the earlier part wins. Time is linear in the entries,
/// apart from the final sort.
pub(crate) fn merge<E: Entry>(parent: &Id, parts: &[(&Id, &[E])]) -> Merged<E> {
    let mut graph = Graph::new(parts);
    let mut doomed = graph.conflicts(parts);
    for node in graph.nodes.iter().filter(|node| node.providers.is_empty()) {
        for &item in &node.dependants {
            let Item { part, entry, .. } = graph.items[item];
            graph.drops[part].push(Cause::new(Code::Unsatisfied, entry.explain_missing(&node.key, parent)));
            doomed.push(item);
        }
    }
    graph.drop_transitively(doomed, parent);
    Merged { entries: graph.survivors(), drops: graph.drops }
}

impl<'a, E: Entry> Graph<'a, E> {
    fn new(parts: &[(&Id, &'a [E])]) -> Self {
        let mut nodes: Vec<Node<E::Key>> = Vec::new();
        let mut numbers: HashMap<E::Key, usize> = HashMap::default();
        let mut number = |key: E::Key| {
            *numbers.entry(key).or_insert_with_key(|key| {
                nodes.push(Node {
                    key: key.clone(),
                    providers: vec![],
                    dependants: vec![],
                    live_providers: 0,
                });
                nodes.len() - 1
            })
        };
        let mut items = Vec::new();
        for (part, (_, entries)) in parts.iter().enumerate() {
            for entry in *entries {
                let needs = entry.needs().into_iter().map(&mut number).collect();
                items.push(Item { part, entry, key: number(entry.key()), needs, is_dropped: false });
            }
        }
        for (index, item) in items.iter().enumerate() {
            nodes[item.key].providers.push(index);
            nodes[item.key].live_providers += 1;
            for &need in &item.needs {
                nodes[need].dependants.push(index);
            }
        }
        Self { items, nodes, drops: vec![Vec::new(); parts.len()] }
    }

    /// The items that cannot be joined with those before them.
    fn conflicts(&mut self, parts: &[(&Id, &[E])]) -> Vec<usize> {
        let mut losers = Vec::new();
        for node in self.nodes.iter().filter(|node| node.providers.len() > 1) {
            let winner = &self.items[node.providers[0]];
            let mut joined = winner.entry.clone();
            for &index in &node.providers[1..] {
                let item = &self.items[index];
                if let Some(wider) = joined.join(item.entry) {
                    joined = wider;
                } else {
                    let predicate = format_args!("already defines {}", node.key);
                    self.drops[item.part].push(Cause::about(Code::Conflict, parts[winner.part].0, predicate));
                    losers.push(index);
                }
            }
        }
        losers
    }

    fn drop_transitively(&mut self, mut doomed: Vec<usize>, parent: &Id) {
        while let Some(index) = doomed.pop() {
            if std::mem::replace(&mut self.items[index].is_dropped, true) {
                continue;
            }
            let Item { part, key, .. } = self.items[index];
            let node = &mut self.nodes[key];
            node.live_providers -= 1;
            // A part meant its own entry, so it must not fall back on another part's of the same name.
            // Items are in part order, which makes a part's dependants one run.
            let start = node.dependants.partition_point(|&other| self.items[other].part < part);
            let end = node.dependants.partition_point(|&other| self.items[other].part <= part);
            doomed.extend(&node.dependants[start..end]);
            if node.live_providers == 0 {
                for &other in node.dependants[..start].iter().chain(&node.dependants[end..]) {
                    let item = &self.items[other];
                    if self.drops[item.part].is_empty() || !item.is_dropped {
                        let message = item.entry.explain_missing(&node.key, parent);
                        self.drops[item.part].push(Cause::new(Code::Unsatisfied, message));
                    }
                    doomed.push(other);
                }
            }
        }
    }

    /// Joins what is left, without the support entries that nothing left needs.
    fn survivors(&self) -> Vec<E> {
        let mut is_wanted = vec![false; self.items.len()];
        let mut is_borrowed = vec![false; self.nodes.len()];
        let live = |index: &usize| !self.items[*index].is_dropped;
        let mut pending: Vec<usize> = (0..self.items.len())
            .filter(live)
            .filter(|&index| !self.items[index].entry.is_support())
            .collect();
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut is_wanted[index], true) {
                continue;
            }
            let item = &self.items[index];
            for &need in &item.needs {
                // A part's own support serves it; only a part that has none draws in everyone else's.
                let providers = &self.nodes[need].providers;
                let start = providers.partition_point(|&other| self.items[other].part < item.part);
                let end = providers.partition_point(|&other| self.items[other].part <= item.part);
                if start < end {
                    pending.extend(providers[start..end].iter().copied().filter(live));
                } else if !std::mem::replace(&mut is_borrowed[need], true) {
                    pending.extend(providers.iter().copied().filter(live));
                }
            }
        }

        let join = |node: &'_ Node<E::Key>| {
            let mut entries =
                node.providers.iter().filter(|&&index| is_wanted[index]).map(|&i| self.items[i].entry);
            let first = entries.next()?.clone();
            Some(entries.fold(first, |joined, entry| joined.join(entry).unwrap_or(joined)))
        };
        let mut nodes: Vec<_> = self.nodes.iter().collect();
        nodes.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        nodes.into_iter().filter_map(join).collect()
    }
}

#[cfg(test)]
mod tests {
    use prereq_core::GroupKind;

    use super::*;

    /// `name`, then `=content`, then `>need`s. Upper-case names are support, and join if one content is `*`.
    #[derive(Clone, Debug, PartialEq, Eq, Hash)]
    struct Line(&'static str);

    impl Entry for Line {
        type Key = &'static str;

        fn key(&self) -> &'static str {
            &self.0[..1]
        }

        fn needs(&self) -> Vec<&'static str> {
            self.0.split('>').skip(1).collect()
        }

        fn is_support(&self) -> bool {
            self.0.starts_with(char::is_uppercase)
        }

        fn join(&self, other: &Self) -> Option<Self> {
            [self, other].into_iter().find(|line| self == other || line.0.ends_with('*')).cloned()
        }
    }

    fn merged(parts: &[&[&'static str]]) -> (Vec<&'static str>, Vec<String>) {
        let id = |name: &str| Id::new(GroupKind::of("", "Part"), None, name);
        let parts: Vec<(Id, Vec<Line>)> = (parts.iter().enumerate())
            .map(|(index, lines)| (id(&index.to_string()), lines.iter().copied().map(Line).collect()))
            .collect();
        let parts: Vec<_> = parts.iter().map(|(id, lines)| (id, lines.as_slice())).collect();
        let Merged { entries, drops } = merge(&id("parent"), &parts);
        let message =
            |causes: Vec<Cause>| causes.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
        (entries.into_iter().map(|line| line.0).collect(), drops.into_iter().map(message).collect())
    }

    #[test]
    fn a_dangling_entry_takes_its_dependants_with_it_and_each_part_is_told() {
        let (entries, drops) = merged(&[&["a>x", "b>a"], &["c>b", "d"], &["e>f", "f>e"]]);
        assert_eq!(entries, ["d", "e>f", "f>e"]);
        let missing = |entry, key| format!("{entry} needs {key}, which Part parent does not have");
        assert_eq!(drops, [missing("a", "x"), missing("c", "b"), String::new()]);
    }

    #[test]
    fn support_is_joined_from_the_users_that_were_admitted() {
        assert_eq!(merged(&[&["a>P", "P=1"], &["b>P", "P=*"]]).0, ["P=*", "a>P", "b>P"]);
        assert_eq!(merged(&[&["a>P", "P=1"], &["b>P>x", "P=*"]]).0, ["P=1", "a>P"]);
        assert_eq!(merged(&[&["P=1"], &["b>P"], &["Q=1"]]).0, ["P=1", "b>P"]);
    }

    #[test]
    fn the_loser_of_a_conflict_does_not_use_the_winners_entry() {
        let (entries, drops) = merged(&[&["a>P", "P=1"], &["b>P", "P=2", "c"]]);
        assert_eq!(entries, ["P=1", "a>P", "c"]);
        assert_eq!(drops, ["", "Part 0 already defines P"]);
    }
}
