//! Replaces a struct or a short array that does not escape by one value for each field.
//!
//! Needs nothing. An object escapes unless all that is done with it is to read and write its fields,
//! at constant indices that are in bounds. Sound because none of that can trap, and nothing else can
//! reach the object. Its fuel is charged apart, but for an array's length, so where fuel is metered
//! arrays stay.

use crate::analysis::Cfg;
use crate::ir::{Block, Builder, Const, Function, Inst, IntOp, Op, RefOp, Type, Value, Width};
use crate::passes::{Context, Outcome};
use crate::ssa::{Variable, Variables};
use rustc_hash::FxHashMap;
use wasmparser::StorageType;

const MOST_FIELDS: usize = 16;
/// An object that was only stored in another one goes in the next round.
const MOST_ROUNDS: usize = 3;

/// What an instruction does with the object that is its first operand.
#[derive(Clone, Copy)]
enum Use {
    Get(usize),
    Set(usize),
    Length,
    /// It gives the object back, since it is not null.
    Same,
}

struct Field {
    storage: StorageType,
    variable: Variable,
    /// Its value at this point of a block.
    current: Option<(Block, Value)>,
}

pub fn run(func: &mut Function, cx: &mut Context) -> Outcome {
    for _ in 0..MOST_ROUNDS {
        let objects = captives(func, cx);
        if objects.is_empty() {
            break;
        }
        replace(func, cx, objects)?;
    }
    Ok(())
}

/// The fields of the object that `inst` makes, if it can be taken apart.
fn fields(func: &Function, cx: &Context, inst: Inst) -> Option<Vec<StorageType>> {
    use RefOp::*;
    let Op::Ref(op, [ty, count]) = func[inst].op else { return None };
    let types = || cx.module.fields(ty).iter().map(|field| field.element_type);
    let count = match op {
        StructNew | StructNewDefault => types().len() as u64,
        _ if cx.target.fuel.is_some() => return None,
        ArrayNewFixed => count.into(),
        ArrayNew | ArrayNewDefault => func.as_int(*func[inst].args.last()?)?,
        _ => return None,
    };
    let is_known = types().all(|ty| cx.module.top(ty.unpack()).is_some());
    (is_known && count <= MOST_FIELDS as u64)
        .then(|| types().cycle().take(count as usize).collect())
}

fn classify(func: &Function, inst: Inst, fields: usize) -> Option<Use> {
    use RefOp::*;
    let Op::Ref(op, [_, field]) = func[inst].op else { return None };
    let index = || func.as_int(func[inst].args[1]).map(|n| n as usize).filter(|&n| n < fields);
    Some(match op {
        StructGet | StructGetS | StructGetU => Use::Get(field as usize),
        StructSet => Use::Set(field as usize),
        ArrayGet | ArrayGetS | ArrayGetU => Use::Get(index()?),
        ArraySet => Use::Set(index()?),
        ArrayLen => Use::Length,
        RefAsNonNull => Use::Same,
        _ => return None,
    })
}

/// The new objects that do not escape, with their fields.
fn captives(func: &Function, cx: &mut Context) -> Vec<(Value, Vec<StorageType>)> {
    let insts = func.layout.iter().flat_map(|&block| &func[block].insts);
    let new =
        insts.filter_map(|&inst| fields(func, cx, inst).map(|all| (func[inst].result(), all)));
    let mut objects: Vec<_> = new.collect();
    if objects.is_empty() {
        return objects;
    }
    // The number of the object that each value is.
    let mut names: FxHashMap<Value, usize> = objects.iter().map(|it| it.0).zip(0..).collect();
    let mut escapes = vec![false; objects.len()];
    for &block in Cfg::new(func).order() {
        for &inst in &func[block].insts {
            for (slot, arg) in func[inst].args.iter().enumerate() {
                let Some(&object) = names.get(arg) else { continue };
                match classify(func, inst, objects[object].1.len()).filter(|_| slot == 0) {
                    Some(Use::Same) => _ = names.insert(func[inst].result(), object),
                    Some(_) => {}
                    None => escapes[object] = true,
                }
            }
        }
        let passed = func[block].terminator.uses().filter_map(|value| names.get(&value));
        passed.for_each(|&object| escapes[object] = true);
    }
    let mut escapes = escapes.into_iter();
    objects.retain(|&(object, _)| {
        let (offset, escapes) = (func.producer(object).map_or(0, |new| new.offset), escapes.next());
        if escapes == Some(true) {
            cx.gate.refuse(offset, "the object escapes");
            return false;
        }
        cx.gate.allow(offset, "replaced an object by its fields")
    });
    objects
}

fn replace(func: &mut Function, cx: &mut Context, all: Vec<(Value, Vec<StorageType>)>) -> Outcome {
    cx.gate.grew_for_speed = true;
    // A native target knows of a reference only its hierarchy.
    let held = |ty: Type| cx.module.top(ty).filter(|_| cx.target.machine.is_some()).unwrap_or(ty);
    let (cfg, mut variables) = (Cfg::new(func), Variables::default());
    let mut declare = |storage: StorageType| Field {
        storage,
        variable: variables.declare(held(storage.unpack()), None),
        current: None,
    };
    let fields =
        |(object, types): (_, Vec<_>)| (object, types.into_iter().map(&mut declare).collect());
    let mut objects: FxHashMap<Value, Vec<Field>> = all.into_iter().map(fields).collect();
    for &block in cfg.order() {
        for inst in std::mem::take(&mut func[block].insts) {
            let (op, args) = (func[inst].op, func[inst].args.clone());
            let mut set = |field: &mut Field, value| {
                field.current = Some((block, value));
                variables.write(field.variable, block, value);
            };
            if let Some(fields) = func[inst].results().next().and_then(|new| objects.get_mut(&new))
            {
                for (number, field) in fields.iter_mut().enumerate() {
                    let value = match op {
                        Op::Ref(RefOp::StructNew | RefOp::ArrayNewFixed, _) => args[number],
                        Op::Ref(RefOp::ArrayNew, _) => args[0],
                        _ => func.constant(Const::from_bits(held(field.storage.unpack()), 0)),
                    };
                    set(field, value);
                }
                continue;
            }
            let object = args.first().map(|&first| func.resolve(first));
            let Some((object, fields)) = object.and_then(|it| Some((it, objects.get_mut(&it)?)))
            else {
                func[block].insts.push(inst);
                continue;
            };
            let value = match classify(func, inst, fields.len())
                .expect("a use that does not escape")
            {
                Use::Set(number) => {
                    set(&mut fields[number], args[args.len() - 1]);
                    continue;
                }
                Use::Get(number) => {
                    let Field { storage, variable, current } = fields[number];
                    let own = current.filter(|&(home, _)| home == block).map(|(_, value)| value);
                    let value = own.unwrap_or_else(|| variables.read(func, variable, block));
                    unpack(
                        &mut Builder { offset: func[inst].offset, func, block },
                        op,
                        storage,
                        value,
                    )
                }
                Use::Length => func.int(Width::W32, fields.len() as u64),
                Use::Same => object,
            };
            func.alias(func[inst].result(), value);
        }
    }
    variables.finish(func, &cfg)
}

fn unpack(b: &mut Builder, get: Op, storage: StorageType, value: Value) -> Value {
    let spare = match storage {
        StorageType::I8 => 24,
        StorageType::I16 => 16,
        StorageType::Val(_) => return value,
    };
    let is_signed = matches!(get, Op::Ref(RefOp::StructGetS | RefOp::ArrayGetS, _));
    let raised = b.int_imm(IntOp::Shl, value, spare);
    b.int_imm(if is_signed { IntOp::ShrS } else { IntOp::ShrU }, raised, spare)
}
