//! Small edits that keep a module valid and its loops recognizable, but not their guarantees.

use super::dice::Dice;
use super::tree::Tree;

/// An operator may become another of its family.
const FAMILIES: [&str; 6] = [
    "add sub mul and or xor",
    "shl shr_u shr_s rotl div_u div_s rem_u rem_s",
    "eq ne lt_s lt_u le_s le_u gt_s gt_u ge_s ge_u",
    "load load8_u load8_s load16_u load16_s",
    "store store8 store16",
    "extend_i32_s extend_i32_u",
];
const MOST_ATTEMPTS: usize = 20;

pub(super) fn module(mut binary: Vec<u8>, dice: &mut Dice) -> Vec<u8> {
    let Ok(mut tree) = Tree::of(&binary) else { return binary };
    let mut wanted = dice.below(5);
    for _ in 0..MOST_ATTEMPTS {
        if wanted == 0 {
            break;
        }
        let mut paths = tree.paths();
        paths.retain(|path| {
            path.len() > 1
                && tree.at(&path[..1]).head() == "func"
                && !tree.at(path).head().is_empty()
        });
        let (path, other) = (dice.pick(&paths), dice.pick(&paths));
        let candidate = tree.with(&path, &edit(tree.at(&path), tree.at(&other), dice));
        if let Some(valid) = candidate.assemble().filter(|_| candidate != tree) {
            (tree, binary, wanted) = (candidate, valid, wanted - 1);
        }
    }
    binary
}

/// What takes the place of the instruction `old`. `other` is one from elsewhere in the module.
fn edit(old: &Tree, other: &Tree, dice: &mut Dice) -> Vec<Tree> {
    let mut parts = old.children().to_vec();
    let (ty, name) = old.head().split_once('.').unwrap_or_default();
    let family = FAMILIES.into_iter().find(|family| family.split(' ').any(|word| word == name));
    match (dice.below(8), family, &mut parts[..]) {
        (0..7, _, [_, Tree::Atom(number)])
            if let (Ok(value), "const") = (number.parse::<i64>(), name) =>
        {
            let near = value.wrapping_add(dice.between(-2, 2));
            let any = dice.integer();
            let value = dice.pick(&[near, near, value.wrapping_neg(), value.wrapping_mul(2), any]);
            *number = if ty == "i32" { (value as i32).to_string() } else { value.to_string() };
        }
        (0..4, Some(family), [head, ..]) => {
            *head = Tree::Atom(format!("{ty}.{}", dice.word(family)))
        }
        (4, _, [.., left @ Tree::List(_), right]) => std::mem::swap(left, right),
        (5, ..) => return vec![old.clone(); dice.pick(&[0, 2])],
        (6, ..) => return vec![other.clone(), old.clone()],
        _ => return vec![other.clone()],
    }
    vec![Tree::List(parts)]
}
