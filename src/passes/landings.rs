//! Puts each `Catch` first in a block that only exceptions enter, as both back ends need.
//!
//! Needs nothing. Other passes may put blocks and arithmetic between an exception's edge and its
//! `Catch`. Sound because a `Catch` has no operands, and nothing with an effect comes between.

use super::edit::{Editor, copy_inst, edges_from, split_edge};
use super::{Context, Outcome};
use crate::analysis::EdgeId;
use crate::ir::{Block, Flow, Function, Inst};
use std::collections::BTreeMap;

pub fn run(func: &mut Function, _: &mut Context) -> Outcome {
    let mut landings = BTreeMap::<(Block, Inst), Vec<EdgeId>>::new();
    for &block in func.layout.iter().filter(|&&block| func[block].terminator.flow == Flow::Catch) {
        for edge in edges_from(func, block).skip(1) {
            let landing = func.landing(func[edge].to).expect("an exception leads to its `Catch`");
            landings.entry(landing).or_default().push(edge);
        }
    }
    if landings.is_empty() {
        return Ok(());
    }
    let mut editor = Editor::default();
    for ((home, catch), edges) in landings {
        func[home].insts.retain(|&inst| inst != catch);
        if edges.iter().all(|&edge| func[edge].to == home) {
            func[home].insts.insert(0, catch);
            continue;
        }
        let declare = |result| editor.variables.declare(func.ty(result), None);
        let variables: Vec<_> = func[catch].results().map(declare).collect();
        for edge in edges {
            let (block, copy) = (split_edge(func, edge), copy_inst(func, catch, &[]));
            func[block].insts.push(copy);
            editor.place_after(edge.from, block);
            for (&variable, result) in variables.iter().zip(func[copy].results()) {
                editor.variables.write(variable, block, result);
            }
        }
        for (variable, result) in variables.into_iter().zip(func[catch].results()) {
            let value = editor.variables.read(func, variable, home);
            func.alias(result, value);
        }
    }
    editor.finish(func)
}
