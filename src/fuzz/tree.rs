//! A module as the tree of its folded text, in which any subtree can be dropped or swapped.
//!
//! An edit knows nothing of types. Validation, which is quick, sorts out those that make no sense.

use std::fmt;

use anyhow::{Context, Result};
use wasmparser::{Validator, WasmFeatures};

#[derive(Clone, PartialEq)]
pub(super) enum Tree {
    Atom(String),
    List(Vec<Tree>),
}

/// The text of a module, binary or text, with folded instructions.
pub(super) fn print(module: &[u8]) -> Result<String> {
    let mut text = String::new();
    wasmprinter::Config::new()
        .fold_instructions(true)
        .print(&crate::to_binary(module)?, &mut wasmprinter::PrintFmtWrite(&mut text))?;
    Ok(text)
}

impl Tree {
    pub fn of(module: &[u8]) -> Result<Tree> {
        Tree::read(&print(module)?).context("the printer's brackets do not match")
    }

    /// Reads what the printer writes, which nests no comments and escapes quotes as numbers.
    pub fn read(mut text: &str) -> Option<Tree> {
        let mut open = vec![Vec::new()];
        loop {
            text = text.trim_start();
            let length = match text.as_bytes() {
                [] => return open.pop()?.pop(),
                [b';', b';', ..] => text.find('\n')?,
                [b'(', b';', ..] => text.find(";)")? + 2,
                [b'(', ..] => {
                    open.push(Vec::new());
                    1
                }
                [b')', ..] => {
                    let list = Tree::List(open.pop()?);
                    open.last_mut()?.push(list);
                    1
                }
                _ => {
                    let mut quoted = false;
                    let length = text.find(|letter: char| {
                        quoted ^= letter == '"';
                        !quoted && (letter.is_whitespace() || "()".contains(letter))
                    })?;
                    open.last_mut()?.push(Tree::Atom(text[..length].into()));
                    length
                }
            };
            text = &text[length..];
        }
    }

    /// The binary module, if it is valid.
    pub fn assemble(&self) -> Option<Vec<u8>> {
        let binary = wat::parse_str(self.to_string()).ok()?;
        Validator::new_with_features(WasmFeatures::all()).validate_all(&binary).ok()?;
        Some(binary)
    }

    pub fn children(&self) -> &[Tree] {
        match self {
            Tree::Atom(_) => &[],
            Tree::List(children) => children,
        }
    }

    /// The word that opens a list.
    pub fn head(&self) -> &str {
        match self.children().first() {
            Some(Tree::Atom(word)) => word,
            _ => "",
        }
    }

    /// The way to each subtree but the root, parents before their children.
    pub fn paths(&self) -> Vec<Vec<usize>> {
        let (mut paths, mut work) = (Vec::new(), vec![(self, Vec::new())]);
        while let Some((tree, path)) = work.pop() {
            let children = tree.children().iter().enumerate().rev();
            work.extend(children.map(|(index, child)| (child, [&path[..], &[index]].concat())));
            paths.push(path);
        }
        paths.split_off(1)
    }

    pub fn at(&self, path: &[usize]) -> &Tree {
        path.iter().fold(self, |tree, &index| &tree.children()[index])
    }

    /// A copy that has `new` in place of the subtree at `path`.
    pub fn with(&self, path: &[usize], new: &[Tree]) -> Tree {
        let (&index, rest) = path.split_first().expect("the root stays");
        let (before, after) = (&self.children()[..index], &self.children()[index + 1..]);
        Tree::List(match rest {
            [] => [before, new, after].concat(),
            _ => [before, &[self.children()[index].with(rest, new)], after].concat(),
        })
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Tree::Atom(word) => write!(f, "{word} "),
            Tree::List(children) => {
                f.write_str("(")?;
                children.iter().try_for_each(|child| child.fmt(f))?;
                f.write_str(")")
            }
        }
    }
}
