//! Cuts small modules out of real ones, which take too long to compile and hide their loops behind
//! an entry point.
//!
//! An excerpt exports one function that has a loop, and keeps a few of its callees. The others
//! become imports. Each memory has one page, and addresses are folded into it.

use std::convert::Infallible;
use std::ops::Range;

use anyhow::{Result, ensure};
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    CodeSection, ConstExpr, EntityType, ExportKind, ExportSection, FunctionSection, GlobalSection,
    GlobalType, ImportSection, Instruction, MemArg, MemorySection, MemoryType, Module,
    TableSection, TableType, TagKind, TagSection, TagType, TypeSection, ValType,
};
use wasmparser::{BinaryReader, CompositeInnerType, FunctionBody, Operator};

use super::dice::Dice;
use crate::backend::wasm::container::Container;
use crate::ir::ModuleInfo;
use crate::parse::parse_function;
use crate::target::Target;

/// The most bytes in a function that is kept.
const LARGEST_BODY: usize = 3000;
const MOST_FUNCTIONS: usize = 3;
/// Constants in this range are taken for addresses of static data.
const STATIC_DATA: Range<u64> = 1 << 16..1 << 24;

const SAMPLES: [&str; 4] = [
    include_str!("../../wat-samples/histogram.wat"),
    include_str!("../../wat-samples/matmul.wat"),
    include_str!("../../wat-samples/saxpy.wat"),
    include_str!("../../wat-samples/strlen.wat"),
];

/// The real modules that excerpts are cut from. There is at least one.
pub struct Originals(Vec<Original>);

struct Original {
    info: ModuleInfo<'static>,
    /// For each function, its body if it can be kept.
    bodies: Vec<Option<Vec<u8>>>,
    /// Those of them that have a loop.
    looping: Vec<u32>,
}

impl Originals {
    /// Reads a module or a component, binary or text.
    pub fn of(input: &[u8]) -> Result<Originals> {
        let (binary, mut originals) = (crate::to_binary(input)?, Vec::new());
        for module in &Container::read(&binary)?.modules {
            let info = ModuleInfo::read(module.bytes())?;
            let (mut bodies, mut looping) = (vec![None; info.functions.len()], Vec::new());
            for index in module.functions() {
                let body = module.body(index);
                if body.as_bytes().len() > LARGEST_BODY
                    || parse_function(&info, &Target::default(), index, &body).is_err()
                {
                    continue;
                }
                bodies[index as usize] = Some(body.as_bytes().to_vec());
                let mut operators = body.get_operators_reader()?.into_iter();
                looping.extend(
                    operators.any(|op| matches!(op, Ok(Operator::Loop { .. }))).then_some(index),
                );
            }
            let info = info.without_names();
            originals.extend((!looping.is_empty()).then_some(Original { info, bodies, looping }));
        }
        ensure!(!originals.is_empty(), "no function of at most {LARGEST_BODY} bytes has a loop");
        Ok(Originals(originals))
    }

    /// The samples that come with hoist.
    pub fn samples() -> Originals {
        let read = |text: &str| Originals::of(text.as_bytes()).expect("the samples have loops").0;
        Originals(SAMPLES.into_iter().flat_map(read).collect())
    }

    pub fn join(mut self, other: Originals) -> Originals {
        self.0.extend(other.0);
        self
    }

    /// It is not valid if the function needs a segment.
    pub(super) fn excerpt(&self, dice: &mut Dice) -> Vec<u8> {
        let original = &self.0[dice.below(self.0.len())];
        let kept = vec![dice.pick(&original.looping)];
        let (imports, types, globals, tags) = Default::default();
        Cutter { original, kept, imports, types, globals, tags }.cut().unwrap_or_default()
    }
}

/// Each list holds the original's indices, in the order of the excerpt's.
struct Cutter<'a> {
    original: &'a Original,
    kept: Vec<u32>,
    imports: Vec<u32>,
    types: Vec<u32>,
    globals: Vec<u32>,
    tags: Vec<u32>,
}

fn position(list: &mut Vec<u32>, index: u32) -> u32 {
    if !list.contains(&index) {
        list.push(index);
    }
    list.iter().take_while(|&&other| other != index).count() as u32
}

fn fold(address: u64) -> u64 {
    if STATIC_DATA.contains(&address) { address % STATIC_DATA.start } else { address }
}

impl Cutter<'_> {
    fn code(&mut self) -> Result<CodeSection, reencode::Error> {
        let mut code = CodeSection::new();
        while let Some(&index) = self.kept.get(code.len() as usize) {
            let body = self.original.bodies[index as usize].as_ref().expect("it can be kept");
            self.parse_function_body(&mut code, FunctionBody::new(BinaryReader::new(body, 0)))?;
        }
        Ok(code)
    }

    fn cut(mut self) -> Result<Vec<u8>, reencode::Error> {
        let info = &self.original.info;
        // The first time finds the imports, on whose number the other functions' indices depend.
        self.code()?;
        let code = self.code()?;

        let (mut imports, mut functions) = (ImportSection::new(), FunctionSection::new());
        for &index in &self.imports {
            let ty = position(&mut self.types, info.functions[index as usize]);
            imports.import("host", &format!("f{index}"), EntityType::Function(ty));
        }
        for &index in &self.kept {
            functions.function(position(&mut self.types, info.functions[index as usize]));
        }
        let mut tags = TagSection::new();
        for &index in &self.tags {
            let func_type_idx = position(&mut self.types, info.tags[index as usize]);
            tags.tag(TagType { kind: TagKind::Exception, func_type_idx });
        }
        let mut types = TypeSection::new();
        // A type can name further ones. Without their groups and supertypes, some are not valid.
        while let Some(&index) = self.types.get(types.len() as usize) {
            match info.types[index as usize].clone() {
                CompositeInnerType::Func(ty) => types.ty().func_type(&self.func_type(ty)?),
                CompositeInnerType::Struct(ty) => types.ty().struct_(self.struct_type(ty)?.fields),
                CompositeInnerType::Array(ty) => {
                    let element = self.field_type(ty.0)?;
                    types.ty().array(&element.element_type, element.mutable);
                }
                CompositeInnerType::Cont(ty) => types.ty().cont(&self.cont_type(ty)?),
            }
        }
        let (mut tables, mut memories) = (TableSection::new(), MemorySection::new());
        let (mut globals, mut exports) = (GlobalSection::new(), ExportSection::new());
        exports.export("f", ExportKind::Func, imports.len());
        for &table in &info.tables {
            tables.table(TableType { minimum: 4, maximum: None, ..self.table_type(table)? });
        }
        for &memory in &info.memories {
            exports.export(&format!("m{}", memories.len()), ExportKind::Memory, memories.len());
            let (minimum, maximum, page_size_log2) = (1, memory.shared.then_some(4), None);
            memories.memory(MemoryType {
                minimum,
                maximum,
                page_size_log2,
                ..self.memory_type(memory)?
            });
        }
        for global in self.globals.clone().into_iter().map(|index| info.globals[index as usize]) {
            let val_type = self.val_type(global.ty)?;
            // An integer is most often a stack pointer.
            let value = match val_type {
                ValType::I32 => ConstExpr::i32_const(0x8000),
                ValType::I64 => ConstExpr::i64_const(0x8000),
                ValType::F32 => ConstExpr::f32_const(1.0.into()),
                ValType::F64 => ConstExpr::f64_const(1.0.into()),
                ValType::V128 => ConstExpr::v128_const(1),
                ValType::Ref(ty) => ConstExpr::ref_null(ty.heap_type),
            };
            globals.global(GlobalType { val_type, mutable: global.mutable, shared: false }, &value);
        }
        let mut module = Module::new();
        module.section(&types).section(&imports).section(&functions).section(&tables);
        module.section(&memories);
        if !tags.is_empty() {
            module.section(&tags);
        }
        module.section(&globals).section(&exports).section(&code);
        Ok(module.finish())
    }
}

impl Reencode for Cutter<'_> {
    type Error = Infallible;

    fn type_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        Ok(position(&mut self.types, index))
    }

    fn tag_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        Ok(position(&mut self.tags, index))
    }

    fn global_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        Ok(position(&mut self.globals, index))
    }

    fn function_index(&mut self, index: u32) -> Result<u32, reencode::Error> {
        let fits =
            self.kept.len() < MOST_FUNCTIONS && self.original.bodies[index as usize].is_some();
        Ok(match fits || self.kept.contains(&index) {
            true => self.imports.len() as u32 + position(&mut self.kept, index),
            false => position(&mut self.imports, index),
        })
    }

    fn mem_arg(&mut self, arg: wasmparser::MemArg) -> Result<MemArg, reencode::Error> {
        reencode::utils::mem_arg(self, wasmparser::MemArg { offset: fold(arg.offset), ..arg })
    }

    fn instruction<'a>(&mut self, op: Operator<'a>) -> Result<Instruction<'a>, reencode::Error> {
        match op {
            Operator::I32Const { value } => Ok(Instruction::I32Const(fold(value as u64) as i32)),
            _ => reencode::utils::instruction(self, op),
        }
    }
}
