//! What each code means, for `prereq explain` and for SARIF.

const TEXT: &str = include_str!("pages.md");

/// The page of one code.
#[derive(Clone, Copy)]
pub struct Page {
    pub code: &'static str,
    /// Its first line.
    pub summary: &'static str,
    /// All of it, as Markdown.
    pub body: &'static str,
}

pub fn all() -> impl Iterator<Item = Page> {
    TEXT.split("\n## ").skip(1).filter_map(|section| {
        let (code, body) = section.split_once('\n')?;
        Some(Page { code: code.trim(), summary: body.trim().lines().next()?, body: body.trim() })
    })
}

pub fn find(code: &str) -> Option<Page> {
    all().find(|page| page.code == code)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn every_code_has_a_page_and_every_page_a_code() {
        let causes = prereq_core::Code::ALL.iter().map(|code| code.as_str());
        let codes: BTreeSet<&str> =
            causes.chain(crate::input::Code::ALL.iter().map(|code| code.as_str())).collect();
        assert_eq!(super::all().map(|page| page.code).collect::<BTreeSet<_>>(), codes);
    }
}
