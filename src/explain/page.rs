//! An explanation as one web page that loads nothing.
//!
//! The module's text only ever stands in a block of JSON, which the script puts into text nodes.

use super::{Explanation, Function};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

impl Explanation {
    pub fn page(&self) -> String {
        let staged = self.functions.iter().filter(|function| !function.stages.is_empty());
        let stages = staged.map(|function| (function.region.offset.to_string(), stages(function)));
        let [explanation, stages] =
            [serde_json::to_string(self), serde_json::to_string(&Value::from_iter(stages))]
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

/// Most blocks outlast many passes, so each is listed once, and a pass has their positions.
fn stages(function: &Function) -> Value {
    let (mut blocks, mut positions) = (Vec::new(), FxHashMap::default());
    let mut passes = Vec::new();
    for stage in &function.stages {
        let position = |block| {
            *positions.entry(block).or_insert_with(|| {
                blocks.push(block);
                blocks.len() - 1
            })
        };
        passes.push(json!([stage.pass, Vec::from_iter(stage.blocks.iter().map(position))]));
    }
    let blocks = Vec::from_iter(blocks.iter().map(|(offset, text)| json!([offset, **text])));
    json!({ "blocks": blocks, "passes": passes })
}
