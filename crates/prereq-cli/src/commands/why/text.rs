//! Root causes for people: below each object that was named, or else above all that they hold.

use std::io::{self, Write};

use foldhash::HashSet;
use prereq_core::{
    Cause, Id, Verdict,
    readiness::State,
    why::{Answer, Branch, Group, Holder, Link, Why},
};

use crate::{
    input::Set,
    question::short_name,
    terminal::{
        count, safe,
        styles::{BOLD, DIM, ERROR, GOOD, HELP, WARNING},
    },
    tree::{self, Row},
};

/// Lists are cut to these lengths unless all is asked for.
const HOLDERS: usize = 12;
const UNVERIFIED: usize = 6;

pub(crate) struct Page<'a> {
    pub(crate) why: &'a Why,
    /// The files in which fields are looked up.
    pub(crate) set: Option<&'a Set>,
    pub(crate) is_verbose: bool,
}

impl Page<'_> {
    /// Writes a tree for each subject if `by_object`, and else for each root cause.
    pub(crate) fn write(
        &self,
        out: &mut impl Write,
        by_object: bool,
        unverified: &[&Cause],
    ) -> io::Result<()> {
        let groups = self.why.groups();
        let trees: Vec<Vec<Row>> = if by_object {
            self.why.subjects().filter_map(|id| self.why.answer(id)).map(|it| self.object_rows(&it)).collect()
        } else {
            groups.iter().map(|group| self.group_rows(group)).collect()
        };
        for rows in trees {
            tree::draw(out, &rows)?;
            writeln!(out)?;
        }
        write_unverified(out, unverified, self.is_verbose)?;
        writeln!(out, "{BOLD}{}{BOLD:#}", self.summary(&groups, unverified.is_empty()))
    }

    fn summary(&self, groups: &[Group<'_>], is_complete: bool) -> String {
        let sentence = |is_mild: bool, verb: &str| {
            let chosen: Vec<_> = groups.iter().filter(|group| group.is_mild == is_mild).collect();
            let holders = chosen.iter().flat_map(|group| &group.holders);
            let ids: HashSet<_> =
                holders.filter(|it| it.consequence.is_some() == is_mild).map(|it| it.id).collect();
            let causes = count(chosen.len(), if is_mild { "lesser cause" } else { "root cause" });
            match (chosen.len(), ids.len()) {
                (0, _) => None,
                (_, 0) => Some(format!("{causes}.")),
                (1, objects) => Some(format!("{causes} {verb}s {}.", count(objects, "object"))),
                (_, objects) => Some(format!("{causes} {verb} {}.", count(objects, "object"))),
            }
        };
        let sentences: Vec<_> =
            [sentence(false, "hold"), sentence(true, "affect")].into_iter().flatten().collect();
        let objects = count(self.why.subjects().len(), "object");
        match (sentences.is_empty(), is_complete) {
            (true, true) => format!("Nothing is held ({objects})."),
            (true, false) => format!("No cause was found in what could be read ({objects})."),
            (false, _) => sentences.join(" "),
        }
    }

    fn object_rows(&self, answer: &Answer<'_>) -> Vec<Row> {
        let (id, state) = (answer.object, answer.state);
        let words = match state {
            _ if !answer.exists => predicate(id, answer.message).to_owned(),
            State::NotApplied if answer.held => "would be held".into(),
            State::NotApplied if answer.causes.is_empty() => "not applied, and nothing would hold it".into(),
            State::NotApplied => "not applied".into(),
            State::Progressing | State::Terminating if !answer.message.is_empty() => answer.message.into(),
            _ if answer.message.is_empty() => state.to_string(),
            _ => format!("{state}: {}", answer.message),
        };
        let style = match state {
            State::Ready if answer.causes.is_empty() => GOOD,
            State::Failed => ERROR,
            _ => BOLD,
        };
        let text = format!("{style}{}{style:#}: {}", safe(&id.to_string()), safe(&words));
        let mut rows = vec![Row { notes: help_note(answer.help), ..Row::new(0, text) }];
        self.branch_rows(&answer.causes, id, id.namespace(), 1, &mut rows);
        rows
    }

    fn branch_rows(
        &self,
        branches: &[Branch<'_>],
        above: &Id,
        home: Option<&str>,
        depth: usize,
        rows: &mut Vec<Row>,
    ) {
        for branch in branches {
            let lead = match branch.link {
                Link::MadeBy => "to be made by ",
                Link::Selects => "selects ",
                Link::Event => "event ",
                Link::Beyond => "further down, ",
                _ => "",
            };
            let is_leaf = branch.causes.iter().all(|below| below.link == Link::Event);
            let style = match branch.code.verdict() {
                _ if branch.link == Link::Event => DIM,
                _ if branch.consequence.is_some() => WARNING,
                Verdict::Unknown => WARNING,
                _ if is_leaf => ERROR,
                _ => anstyle::Style::new(),
            };
            let unknown = branch.code.verdict() == Verdict::Unknown;
            let statement = statement(
                branch.target,
                branch.message,
                home,
                if unknown { "could not verify: " } else { "" },
            );
            let place =
                (branch.link == Link::Needs).then(|| self.place(above, branch.field, branch.role, is_leaf));
            let text = format!(
                "{lead}{style}{}{style:#}{}{}",
                safe(&statement),
                place.unwrap_or_default(),
                alike(branch.alike)
            );
            let mut notes: Vec<_> = branch
                .consequence
                .filter(|_| !unknown)
                .map(|it| format!("the {}", safe(it)))
                .into_iter()
                .collect();
            notes.extend(help_note(branch.help));
            rows.push(Row { depth, text, notes });
            self.branch_rows(&branch.causes, branch.target.unwrap_or(above), home, depth + 1, rows);
        }
    }

    fn group_rows(&self, group: &Group<'_>) -> Vec<Row> {
        let target = group.cause.target.as_ref();
        let home = target.and_then(Id::namespace);
        let style = if group.is_mild { WARNING } else { ERROR };
        let text = statement(target, &group.cause.message, None, "");
        let mut notes: Vec<_> =
            group.events.iter().map(|event| format!("event {DIM}{}{DIM:#}", safe(&event.message))).collect();
        notes.extend(help_note(group.help));
        // No line may begin with an object's own words.
        let text = if text.starts_with(char::is_alphanumeric) { text } else { format!("cause {text}") };
        let mut rows = vec![Row {
            notes,
            ..Row::new(0, format!("{style}{}{style:#}{}", safe(&text), alike(group.alike)))
        }];

        let shown = if self.is_verbose {
            &group.holders[..]
        } else {
            &group.holders[..group.holders.len().min(HOLDERS)]
        };
        let mut below = vec![Vec::new(); shown.len() + 1];
        for (at, holder) in shown.iter().enumerate() {
            below[holder.parent.unwrap_or(shown.len())].push(at);
        }
        let mut pending: Vec<_> = below[shown.len()].iter().rev().map(|&at| (at, 1)).collect();
        while let Some((at, depth)) = pending.pop() {
            let home = shown[at].parent.map_or(home, |parent| shown[parent].id.namespace());
            rows.push(Row::new(depth, self.holder_text(&shown[at], home)));
            pending.extend(below[at].iter().rev().map(|&next| (next, depth + 1)));
        }
        if shown.len() < group.holders.len() {
            rows.push(Row::new(1, format!("and {} more (-v lists them)", group.holders.len() - shown.len())));
        }
        rows
    }

    fn holder_text(&self, holder: &Holder<'_>, home: Option<&str>) -> String {
        let lead = match holder.link {
            Link::MadeBy => "which is to make",
            Link::Selects => "selected by",
            Link::Owns => "owned by",
            Link::Uses => "used by",
            _ => "needed by",
        };
        let place = (holder.link == Link::Needs)
            .then(|| self.place(holder.id, holder.field, holder.role, holder.parent.is_none()));
        let consequence =
            holder.consequence.map(|words| format!(": the {}", safe(words))).unwrap_or_default();
        format!("{lead} {}{}{consequence}", safe(&short_name(holder.id, home)), place.unwrap_or_default())
    }

    /// ` (volume tls)`, and for the field that has to be fixed, ` (volume tls, web.yaml:31)`.
    fn place(&self, holder: &Id, field: Option<&str>, role: Option<&str>, with_line: bool) -> String {
        let Some(field) = field else { return String::new() };
        let manifest = self.set.filter(|_| with_line).and_then(|set| set.manifest(holder));
        let line = manifest.map(|it| it.locate(field)).map(|at| format!(", {}:{}", at.file(), at.line()));
        let field = field.strip_prefix("spec.template.spec.").unwrap_or(field);
        format!(" {DIM}({}{}){DIM:#}", safe(role.unwrap_or(field)), safe(&line.unwrap_or_default()))
    }
}

/// Lists what could not be looked at.
pub(crate) fn write_unverified(out: &mut impl Write, causes: &[&Cause], is_verbose: bool) -> io::Result<()> {
    let shown = if is_verbose { causes.len() } else { causes.len().min(UNVERIFIED) };
    for cause in &causes[..shown] {
        writeln!(out, "{WARNING}could not verify{WARNING:#}: {}", safe(&cause.message))?;
    }
    if shown < causes.len() {
        writeln!(out, "{WARNING}could not verify{WARNING:#} {} more (-v lists them)", causes.len() - shown)?;
    }
    Ok(())
}

/// What `message` says of `id`: `not ready` for `Issuer shop/ca is not ready`.
fn predicate<'a>(id: &Id, message: &'a str) -> &'a str {
    let rest = message.strip_prefix(&format!("{id} ")).filter(|rest| !rest.starts_with("or "));
    rest.map_or(message, |rest| rest.strip_prefix("is ").unwrap_or(rest))
}

fn statement(target: Option<&Id>, message: &str, home: Option<&str>, caveat: &str) -> String {
    match target {
        Some(id) => format!("{}: {caveat}{}", short_name(id, home), predicate(id, message)),
        None => format!("{caveat}{message}"),
    }
}

fn help_note(help: Option<&str>) -> Vec<String> {
    help.map(|help| format!("{HELP}help{HELP:#}: {}", safe(help))).into_iter().collect()
}

fn alike(count: usize) -> String {
    if count == 0 { String::new() } else { format!(" {DIM}(and {count} more alike){DIM:#}") }
}
