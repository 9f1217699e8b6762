//! An explanation as one web page that loads nothing.
//!
//! The module's text only ever stands in a block of JSON, which the script puts into text nodes.

use super::{Explanation, Function};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

impl Explanation {
    pub fn page(mut self) -> String {
        // Routine remarks are the most by far, and say nothing without the IR.
        for function in self.functions.iter_mut().filter(|function| function.stages.is_empty()) {
            let loops = function.loops.iter_mut().map(|it| &mut it.region);
            loops.chain([&mut function.region]).for_each(|it| it.remarks.retain(|it| !it.routine));
        }
        let staged = self.functions.iter().filter(|function| !function.stages.is_empty());
        let stages = staged.map(|function| (function.region.offset.to_string(), stages(function)));
        let [explanation, stages] =
            [serde_json::to_string(&self), serde_json::to_string(&Value::from_iter(stages))]
                // Without `<`, nothing can end the block or start a comment.
                .map(|json| json.expect("plain data").replace('<', "\\u003c"));
        format!(
            include_str!("page.html"),
            style = include_str!("page.css"),
            script = include_str!("page.js"),
            explanation = explanation,
            stages = stages,
        )
    }
}

/// Most lines and blocks outlast many passes, so each is listed once and named by its position.
fn stages(function: &Function) -> Value {
    let (mut lines, mut blocks) = (Listed::default(), Listed::default());
    let passes = function.stages.iter().map(|stage| {
        let positions = stage.blocks.iter().map(|(offset, text)| {
            blocks.position((*offset, Vec::from_iter(text.lines().map(|it| lines.position(it)))))
        });
        (stage.pass, Vec::from_iter(positions))
    });
    let passes = Vec::from_iter(passes);
    json!({ "lines": lines.items, "blocks": blocks.items, "passes": passes })
}

#[derive(Default)]
struct Listed<T> {
    items: Vec<T>,
    positions: FxHashMap<T, usize>,
}

impl<T: Clone + Eq + std::hash::Hash> Listed<T> {
    fn position(&mut self, item: T) -> usize {
        *self.positions.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}
