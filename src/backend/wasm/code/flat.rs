//! Makes a list of *nodes*: blocks whose copies are code, and whose edges carry nothing.
//!
//! An edge with copies becomes a node after its source, and a block with no code left is bypassed.
//! Neither breaks the rules of the block order.

use super::copies::{Copies, Move};
use super::locals::Locals;
use super::order::Order;
use super::trees::{Code, Step};
use crate::analysis::EdgeId;
use crate::ir::{Block, Callee, Flow, Function, Inst, Value, hint};
use cranelift_entity::SecondaryMap;

pub struct Node {
    /// `None` for an edge.
    pub block: Option<Block>,
    /// A value that comes in on the stack, as the result of the scopes that end here. The code
    /// starts by setting its local, which none of the predecessors has done.
    pub carried: Option<Value>,
    /// The `Catch` whose results come in on the stack, if exceptions are what leads here.
    pub catch: Option<Inst>,
    pub code: Vec<Step>,
    /// They run with the operands of `exit` under them on the stack.
    pub copies: Vec<Step>,
    pub exit: Exit,
    /// The offset of the exit in the input.
    pub offset: u32,
    /// Whether a branch nearly always goes to its first target, or nearly never.
    pub hint: Option<bool>,
    /// How much its fuel counts.
    pub weight: f64,
}

/// Targets are indices of nodes.
pub enum Exit {
    Jump(usize),
    /// To the first if the operand is not zero.
    Branch([usize; 2]),
    /// The last is the default.
    Table(Vec<usize>),
    /// To the first if no exception comes out of the code. The others are its handlers.
    Try(Vec<usize>),
    Return,
    TailCall(Callee),
    Trap,
}

impl Exit {
    pub fn targets(&self) -> &[usize] {
        match self {
            Exit::Jump(target) => std::slice::from_ref(target),
            Exit::Branch(targets) => targets,
            Exit::Table(targets) | Exit::Try(targets) => targets,
            _ => &[],
        }
    }

    fn targets_mut(&mut self) -> &mut [usize] {
        match self {
            Exit::Jump(target) => std::slice::from_mut(target),
            Exit::Branch(targets) => targets,
            Exit::Table(targets) | Exit::Try(targets) => targets,
            _ => &mut [],
        }
    }
}

impl Node {
    /// Whether the opposite of its condition takes no more operators.
    pub fn negates_freely(&self) -> bool {
        matches!(self.code.last(), Some(Step::Compare(..)))
    }

    fn final_set(&self) -> Option<Value> {
        match (&self.exit, self.copies.last().or(self.code.last())) {
            (Exit::Jump(_), Some(&Step::Set(value))) if self.catch.is_none() => Some(value),
            _ => None,
        }
    }
}

pub fn flatten(
    func: &Function,
    order: &Order,
    code: &Code,
    copies: &Copies,
    locals: &Locals,
) -> Vec<Node> {
    let split_edges = |from: Block| {
        let edges = (0..func[from].terminator.edges.len() as u32).map(|slot| EdgeId { from, slot });
        let mut edges: Vec<_> = edges.filter(|edge| copies.on_edge.contains_key(edge)).collect();
        edges.sort_by_key(|&edge| order.follows(from, func[edge].to));
        edges
    };
    let mut node_of: SecondaryMap<Block, usize> = SecondaryMap::with_capacity(func.block_count());
    let mut count = 0;
    for &block in &order.blocks {
        node_of[block] = count;
        count += 1 + split_edges(block).len();
    }

    let mut nodes = Vec::with_capacity(count);
    let mut targets = Vec::new();
    let node = |code: &[Step], moves: Option<&Vec<Move>>, exit| {
        let copies = moves.map_or(Vec::new(), |moves| parallel_copy(func, locals, moves));
        let (block, carried, catch, offset, hint, weight) = Default::default();
        Node { block, carried, catch, code: code.into(), copies, exit, offset, hint, weight }
    };
    let catch = |block: Block| func.catch_at(block).map(|_| func[block].insts[0]);
    for &block in &order.blocks {
        let (terminator, split) = (&func[block].terminator, split_edges(block));
        targets.clear();
        targets.extend(terminator.successors().map(|to| node_of[to]));
        for (index, edge) in (nodes.len() + 1..).zip(&split) {
            targets[edge.slot as usize] = index;
        }
        let exit = match &terminator.flow {
            Flow::Jump => Exit::Jump(targets[0]),
            Flow::Branch => Exit::Branch([targets[0], targets[1]]),
            Flow::Switch(cases) => {
                Exit::Table(cases.iter().map(|&c| targets[c as usize]).collect())
            }
            Flow::Catch => Exit::Try(targets.clone()),
            Flow::Return => Exit::Return,
            Flow::TailCall(callee) => Exit::TailCall(*callee),
            Flow::Trap(_) => Exit::Trap,
        };
        let own = node(code.of(block), copies.at_end.get(&block), exit);
        let hint = match &terminator.edges[..] {
            [then, otherwise] if terminator.flow == Flow::Branch => {
                then.weight.get().zip(otherwise.weight.get()).and_then(|(a, b)| hint(a, b))
            }
            _ => None,
        };
        let (offset, weight) = (terminator.offset, order.weight(func, block));
        nodes.push(Node { block: Some(block), catch: catch(block), offset, hint, weight, ..own });
        for edge in split {
            let to = func[edge].to;
            let mut stub = node(&[], copies.on_edge.get(&edge), Exit::Jump(node_of[to]));
            // No jump can lead to a `Catch`, so this node does the work of that block too.
            if let Some(catch) = catch(to) {
                let onward = Exit::Jump(node_of[func[to].terminator.edges[0].to]);
                let landing = node(&[], copies.at_end.get(&to), onward);
                stub.copies.extend(code.of(to).iter().chain(&landing.copies));
                (stub.catch, stub.exit) = (Some(catch), landing.exit);
            }
            nodes.push(stub);
        }
    }
    bypass_empty_nodes(&mut nodes);
    carry_results(&mut nodes, locals);
    nodes
}

/// Pushes every source and then pops into every destination, so no order of copies can go wrong.
fn parallel_copy(func: &Function, locals: &Locals, moves: &[Move]) -> Vec<Step> {
    let mut moves = moves.to_vec();
    moves.retain(|copy| {
        func.as_const(copy.from).is_some() || locals.index(copy.from) != locals.index(copy.to)
    });
    // A `local.tee` leaves a value of the local's type.
    let key = |copy: &Move| (copy.from, func.ty(copy.to));
    moves.sort_by_key(key);
    let groups = || moves.chunk_by(|a, b| key(a) == key(b));
    let push =
        |from| if func.as_const(from).is_some() { Step::Const(from) } else { Step::Get(from) };
    let mut steps: Vec<Step> = groups().map(|group| push(group[0].from)).collect();
    for group in groups().rev() {
        steps.extend(group[1..].iter().map(|copy| Step::Tee(copy.to)));
        steps.push(Step::Set(group[0].to));
    }
    steps
}

fn bypass_empty_nodes(nodes: &mut Vec<Node>) {
    // The entry and the headers of loops stay.
    let mut stays = vec![false; nodes.len()];
    stays[0] = true;
    let mut stand_in: Vec<usize> = (0..nodes.len()).collect();
    let mut is_entered = vec![false; nodes.len()];
    nodes.iter().flat_map(|node| node.exit.targets()).for_each(|&to| is_entered[to] = true);
    for (index, node) in nodes.iter_mut().enumerate().rev() {
        if node.catch.is_some() && !is_entered[index] {
            continue;
        }
        for target in node.exit.targets_mut() {
            *target = stand_in[*target];
            stays[*target] |= *target <= index;
        }
        if let Exit::Branch(_) | Exit::Table(_) = node.exit
            && let [first, ref others @ ..] = *node.exit.targets()
            && others.iter().all(|&other| other == first)
        {
            node.copies.push(Step::Drop);
            node.exit = Exit::Jump(first);
        }
        match node.exit {
            Exit::Jump(target)
                if !stays[index] && node.code.is_empty() && node.copies.is_empty() =>
            {
                stand_in[index] = target;
            }
            _ => stays[index] = true,
        }
    }
    let new_index: Vec<usize> = (stays.iter())
        .scan(0, |count, &stays| Some(std::mem::replace(count, *count + usize::from(stays))))
        .collect();
    let mut stays = stays.into_iter();
    nodes.retain(|_| stays.next() == Some(true));
    for target in nodes.iter_mut().flat_map(|node| node.exit.targets_mut()) {
        *target = new_index[*target];
    }
}

/// Where all the ways into a node are forward jumps that end by setting one local, leaves the value
/// on the stack instead.
fn carry_results(nodes: &mut [Node], locals: &Locals) {
    let mut entries = vec![0; nodes.len()];
    let mut common: Vec<Option<Value>> = vec![None; nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        for &target in node.exit.targets() {
            let agrees = |&value: &Value| {
                let same = |other| locals.index(other) == locals.index(value);
                target > index && (entries[target] == 0 || common[target].is_some_and(same))
            };
            common[target] = node.final_set().filter(agrees);
            entries[target] += 1;
        }
    }
    let carried = |index: usize| common[index].filter(|_| entries[index] > 1);
    for (index, node) in nodes.iter_mut().enumerate() {
        node.carried = carried(index);
        if let Exit::Jump(target) = node.exit
            && carried(target).is_some()
            && node.copies.pop().is_none()
        {
            node.code.pop();
        }
        node.code.splice(..0, node.carried.map(Step::Set));
    }
}
