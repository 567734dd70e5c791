//! The properties of each parser, on its seeds with a few random edits.

mod properties;

use std::{fs, path::Path};

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};

/// What the formats give a meaning to, separated by `~`.
const TOKENS: &str = "~~ ~\n~\n  ~\t~\r~,~/~.~:~: ~- ~=~!~!=~(~)~[~]~[]~{~}~*~**~?~&a ~*a~<<: ~\"~'~\\~#~---\n~$.~^.~<~>~|~0~1e999~null~é~\u{1b}~\u{2028}~\u{feff}";

fn edited_seed(target: &str) -> impl Strategy<Value = Vec<u8>> + use<> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/parsers/seeds").join(target);
    let seeds: Vec<_> =
        folder.read_dir().unwrap().map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
    let edit = (any::<Index>(), 0..4_usize, select(TOKENS.split('~').collect::<Vec<_>>()));
    (select(seeds), vec(edit, 0..4)).prop_map(|(mut text, edits)| {
        for (place, length, token) in edits {
            let start = place.index(text.len() + 1);
            text.splice(start..text.len().min(start + length), token.bytes());
        }
        text
    })
}

macro_rules! hold_for_edited_seeds {
    ($($target:ident),*) => {
        proptest! {
            $(#[test] fn $target(input in edited_seed(stringify!($target))) { properties::$target(&input); })*
        }
    };
}

hold_for_edited_seeds!(annotations, baseline, config, external, loader, rules, selector);
