//! Every operator that `wasmparser` lists is either parsed or refused by the name of its proposal.

use super::parse_function;
use crate::Declined;
use crate::ir::ModuleInfo;
use crate::target::Target;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{Function, Instruction};
use wasmparser::*;

/// Wasmtime 48 has none of these on by default.
const REFUSED: [&str; 5] = [
    "custom_descriptors",
    "legacy_exceptions",
    "memory_control",
    "shared_everything_threads",
    "stack_switching",
];

/// The parser does not validate, so any operands will do.
const MODULE: &str = "(module (type (func (param funcref))) (type (struct (field i32)))
    (type (array i32)) (func (type 0)) (tag (type 0)) (memory 1) (table 1 funcref)
    (global (mut i32) (i32.const 0)))";

trait Sample {
    fn sample(field: &str) -> Self;
}

macro_rules! samples {
    ($field:ident; $($ty:ty: $value:expr;)*) => {$(
        impl Sample for $ty {
            fn sample($field: &str) -> Self {
                let _ = $field;
                $value
            }
        }
    )*};
}

fn read<T: FromReader<'static>>(bytes: &'static [u8]) -> T {
    BinaryReader::new(bytes, 0).read().unwrap()
}

fn read_operator(bytes: &'static [u8]) -> Operator<'static> {
    OperatorsReader::new(BinaryReader::new(bytes, 0)).read().unwrap()
}

samples! {
    field;
    u32: match field {
        "struct_type_index" => 1,
        _ if field.starts_with("array_type_index") => 2,
        _ => 0,
    };
    u8: 0;
    i32: 0;
    i64: 0;
    [u8; 16]: [0; 16];
    Ieee32: 0f32.into();
    Ieee64: 0f64.into();
    V128: 0u128.into();
    BlockType: BlockType::Empty;
    ValType: ValType::FUNCREF;
    Vec<ValType>: vec![ValType::FUNCREF];
    HeapType: HeapType::FUNC;
    RefType: RefType::FUNCREF;
    Ordering: Ordering::SeqCst;
    MemArg: MemArg { align: 0, max_align: 0, offset: 0, memory: 0 };
    TryTable: TryTable { ty: BlockType::Empty, catches: Vec::new() };
    ResumeTable: read(&[0]);
    BrTable<'static>: match read_operator(&[0x0e, 0, 0]) {
        Operator::BrTable { targets } => targets,
        other => panic!("{other:?}"),
    };
}

#[test]
fn every_operator_is_covered_or_refused_by_name() {
    macro_rules! list {
        ($(@$proposal:ident $op:ident $({ $($field:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {
            vec![$((
                stringify!($proposal),
                Operator::$op $({ $($field: Sample::sample(stringify!($field))),* })?
            )),*]
        };
    }
    let wasm = wat::parse_str(MODULE).unwrap();
    let module = ModuleInfo::read(&wasm).unwrap();
    for (proposal, operator) in for_each_operator!(list) {
        let mut code = Function::new([]);
        code.instructions().i32_const(0);
        code.instruction(&match proposal {
            "legacy_exceptions" => Instruction::Try(wasm_encoder::BlockType::Empty),
            _ => Instruction::If(wasm_encoder::BlockType::Empty),
        });
        (0..5).for_each(|_| _ = code.instructions().local_get(0));
        code.instruction(&RoundtripReencoder.instruction(operator.clone()).unwrap());
        let bytes = code.into_raw_body();
        let body = FunctionBody::new(BinaryReader::new(&bytes, 0));
        let refusal = parse_function(&module, &Target::default(), 0, &body).err();
        let name = REFUSED.contains(&proposal).then(|| proposal.replace('_', " "));
        assert_eq!(refusal, name.map(|name| Declined::Feature(name.into())), "{operator:?}");
    }
}
