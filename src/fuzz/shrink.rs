//! Makes a failing trial smaller for as long as it still fails.

use super::Trial;
use super::tree::Tree;

/// Drops the calls, flags, profile, passes and code that `fails` does not need. `fails` answers `None` to
/// end the search.
pub fn shrink(trial: Trial, fails: impl FnMut(&Trial) -> Option<bool>) -> Trial {
    let mut search = Search { best: trial, fails };
    while search.round() == Some(true) {}
    search.best
}

struct Search<F> {
    best: Trial,
    fails: F,
}

impl<F: FnMut(&Trial) -> Option<bool>> Search<F> {
    /// Whether anything was dropped.
    fn round(&mut self) -> Option<bool> {
        let before = self.best.clone();
        // With no call at all, the checker would make some up.
        self.thin_out(|trial| &mut trial.calls, 1)?;
        self.thin_out(|trial| &mut trial.flags, 0)?;
        if self.best.profile {
            self.attempt(Trial { profile: false, ..self.best.clone() })?;
        }
        self.prune()?;
        self.thin_out(|trial| &mut trial.passes, 0)?;
        Some(self.best != before)
    }

    fn attempt(&mut self, candidate: Trial) -> Option<bool> {
        let fails = (self.fails)(&candidate)?;
        if fails {
            self.best = candidate;
        }
        Some(fails)
    }

    fn thin_out(&mut self, list: fn(&mut Trial) -> &mut Vec<String>, least: usize) -> Option<()> {
        for index in (0..list(&mut self.best).len()).rev() {
            let mut candidate = self.best.clone();
            list(&mut candidate).remove(index);
            if list(&mut candidate).len() >= least {
                self.attempt(candidate)?;
            }
        }
        Some(())
    }

    fn prune(&mut self) -> Option<()> {
        let mut tree = Tree::of(&self.best.module).ok()?;
        let (mut paths, mut next) = (tree.paths(), 0);
        'paths: while let Some(path) = paths.get(next) {
            for smaller in replacements(tree.at(path)) {
                let candidate = tree.with(path, &smaller);
                if let Some(module) = candidate.assemble()
                    && module.len() < self.best.module.len()
                    && self.attempt(Trial { module, ..self.best.clone() })?
                {
                    (paths, tree) = (candidate.paths(), candidate);
                    continue 'paths;
                }
            }
            next += 1;
        }
        Some(())
    }
}

/// What might stand in place of `tree`, the boldest first.
fn replacements(tree: &Tree) -> Vec<Vec<Tree>> {
    let children = match tree {
        Tree::Atom(word) if word.starts_with("offset=") => return vec![Vec::new()],
        Tree::Atom(_) => return Vec::new(),
        Tree::List(children) => children,
    };
    let read = |text: &str| Vec::from_iter(Tree::read(text));
    let mut all = vec![Vec::new()];
    if tree.head() == "func" {
        let is_header = |child: &&Tree| {
            matches!(child.head(), "" | "type" | "param" | "result" | "export" | "@name")
        };
        let header = children.iter().take_while(is_header).cloned();
        all.push(vec![Tree::List(header.chain(read("(unreachable)")).collect())]);
        return all;
    }
    all.extend(["i32", "i64", "f32", "f64"].map(|ty| read(&format!("({ty}.const 0)"))));
    all.push(read("(i32.const 1)"));
    let lists = |trees: &[Tree]| -> Vec<Tree> {
        trees.iter().filter(|tree| !tree.head().is_empty()).cloned().collect()
    };
    all.push(lists(children));
    for child in lists(children) {
        let is_arm = matches!(child.head(), "then" | "else");
        all.push(if is_arm { lists(child.children()) } else { vec![child] });
    }
    all
}
