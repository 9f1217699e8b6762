//! Copies a canonical loop, so that what enters it can choose between the two.

use crate::analysis::{Cfg, EdgeId};
use crate::ir::{Block, Function};
use crate::passes::edit::{Editor, Replica};

/// Copies the loop with these `blocks`, which are in reverse postorder. Nothing enters the copy yet.
/// Its exits are closed, so no value needs mending.
pub fn copy_loop(func: &mut Function, cfg: &Cfg, editor: &mut Editor, blocks: &[Block]) -> Replica {
    let (header, copy) = (blocks[0], Replica::new(func, blocks));
    blocks.iter().for_each(|&block| editor.place_before(header, copy.block(block)));
    for &edge in cfg.entries_and_back_edges(header).1 {
        func[EdgeId { from: copy.block(edge.from), ..edge }].to = copy.block(header);
    }
    copy
}
