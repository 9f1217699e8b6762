//! From the IR to Cranelift's, one instruction at a time.
//!
//! Cranelift's optimizer does not run afterwards, so what is written here is what its instruction
//! selector sees. That folds a pure instruction into its user wherever the two are, so constants
//! and comparisons are written again at each use.

mod atomics;
mod bulk;
mod calls;
mod control;
mod exceptions;
mod indices;
mod kernels;
mod memory;
mod references;
mod relaxed;
mod runtime;
mod scalar;
mod tables;
mod vector;

use super::Environment;
use super::kernel::Assembled;
use super::spectre::{Origin, Origins, Region};
use crate::Declined;
use crate::analysis::Cfg;
use crate::ir::{Block, Const, Function, Inst, Numeric, Op, State, Type, Value};
use calls::Way;
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F32, F64, I8X16, I32, I64};
use cranelift_codegen::ir::{self as clif, Endianness, InstBuilder, MemFlagsData, SourceLoc};
use cranelift_entity::{EntitySet, SecondaryMap, packed_option::PackedOption};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use references::is_collected;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wasmtime_environ::{BuiltinFunctionIndex as Builtin, FuncKey, PtrSize, Trap};

type ClifValues = SmallVec<clif::Value, 8>;

struct Lowering<'a> {
    env: &'a Environment<'a>,
    func: &'a Function,
    kernels: &'a [Assembled],
    b: FunctionBuilder<'a>,
    vmctx: clif::Value,
    values: SecondaryMap<Value, PackedOption<clif::Value>>,
    /// The `i32` values that are held as an `i64`.
    indices: EntitySet<Value>,
    /// The values that are used as more than a condition.
    numbers: EntitySet<Value>,
    blocks: SecondaryMap<Block, PackedOption<clif::Block>>,
    /// Each block's position in the layout.
    positions: SecondaryMap<Block, u32>,
    callees: FxHashMap<FuncKey, clif::FuncRef>,
    /// The address that each call through the copy of a table has gone to.
    targets: FxHashMap<Inst, clif::Value>,
    origins: Origins,
    /// Whether the block being written is cold.
    cold: bool,
    /// The last instruction with an effect in this block.
    last_effect: Option<Inst>,
}

/// Also tells where the values that addresses are made of came from.
pub fn lower(
    env: &Environment,
    func: &Function,
    kernels: &[Assembled],
    out: &mut clif::Function,
    context: &mut FunctionBuilderContext,
) -> Result<Origins, Declined> {
    let params = func[func.entry()].params.iter().map(|&param| clif_type(func.ty(param)));
    out.signature = calls::signature(params, func.results.iter().map(|&ty| clif_type(ty)));
    let mut b = FunctionBuilder::new(out, context);
    let start = b.create_block();
    b.append_block_params_for_function_params(start);
    b.switch_to_block(start);
    let params = ClifValues::from(b.block_params(start));
    let mut lowering = Lowering {
        env,
        func,
        kernels,
        b,
        vmctx: params[0],
        values: SecondaryMap::with_capacity(func.value_count()),
        indices: EntitySet::new(),
        numbers: control::used_as_numbers(func),
        blocks: SecondaryMap::with_capacity(func.block_count()),
        positions: SecondaryMap::with_capacity(func.block_count()),
        callees: FxHashMap::default(),
        targets: FxHashMap::default(),
        origins: Origins::new(),
        cold: false,
        last_effect: None,
    };
    let cfg = Cfg::new(func);
    if lowering.is_x86() {
        lowering.indices = indices::find(func, &cfg);
    }
    lowering.define_all(func[func.entry()].params.iter().copied(), &params[2..]);
    lowering.declare_blocks();
    lowering.blame(func[func.entry()].offset);
    lowering.check_stack();
    for &block in cfg.order() {
        if let Some(lowered) = lowering.blocks[block].expand() {
            lowering.b.switch_to_block(lowered);
        }
        (lowering.cold, lowering.last_effect) = (func[block].cold, None);
        lowering.tag(block);
        func[block].insts.iter().try_for_each(|&inst| lowering.instruction(block, inst))?;
        lowering.terminator(block)?;
    }
    lowering.b.seal_all_blocks();
    lowering.b.finalize(env.loader.isa.frontend_config());
    Ok(lowering.origins)
}

fn clif_type(ty: Type) -> clif::Type {
    match ty {
        Type::I32 => I32,
        Type::I64 => I64,
        Type::F32 => F32,
        Type::F64 => F64,
        Type::V128 => I8X16,
        Type::Ref(_) if is_collected(ty) => I32,
        Type::Ref(_) => I64,
    }
}

impl Lowering<'_> {
    fn instruction(&mut self, block: Block, inst: Inst) -> Result<(), Declined> {
        let data = &self.func[inst];
        let (args, effects) = (&data.args[..], self.func.effects(inst));
        // A load may be folded into a pure instruction after it, which must then have its offset.
        let may_stop = effects.traps || effects.writes == State::ALL;
        if may_stop && !self.rewrites_last_load(inst) {
            self.blame(data.offset);
        }
        if !effects.is_pure() {
            self.last_effect = Some(inst);
        }
        let layout = self.env.offsets.ptr.vm_store_context();
        let result = match data.op {
            Op::Int(op, _) => self.integer(op, args),
            Op::Compare(..) if !self.numbers.contains(data.result()) => return Ok(()),
            Op::Compare(..) => {
                let holds = self.condition(data.result(), false);
                self.b.ins().uextend(I32, holds)
            }
            Op::Numeric(Numeric::I64ExtendI32U) => self.wide(args[0]),
            Op::Numeric(op) => self.numeric(op, args),
            Op::MulHigh { signed } => {
                let [x, y] = self.operands(args);
                if signed { self.b.ins().smulhi(x, y) } else { self.b.ins().umulhi(x, y) }
            }
            Op::Lane(op, lane) => self.lane(op, lane, args),
            Op::Shuffle(lanes) => self.shuffle(lanes, args),
            Op::Select | Op::SpectreSelect => {
                let [then, otherwise] = self.operands(args);
                let holds = self.condition(args[2], false);
                match data.op {
                    Op::Select => self.b.ins().select(holds, then, otherwise),
                    _ => self.b.ins().select_spectre_guard(holds, then, otherwise),
                }
            }
            Op::Access(access) if !access.kind.is_store() => {
                self.load(access, args, self.held_as(data.result()))
            }
            Op::GlobalGet(global) | Op::GlobalConst(global) => {
                let place = self.global(global, self.func.ty(data.result()))?;
                self.read(clif_type(self.func.ty(data.result())), place)
            }
            Op::Call(callee) => {
                let is_caught = self.func.caught_call(block) == Some(inst);
                let way = if is_caught { Way::Caught(block) } else { Way::Plain };
                let results = self.call(Some(inst), callee, args, way)?;
                self.define_all(data.results(), &results);
                return Ok(());
            }
            Op::Catch(catch) => {
                let results = self.catch(inst, catch)?;
                self.define_all(data.results(), &results);
                return Ok(());
            }
            Op::Wide(op) => {
                let results = self.wide_arithmetic(op, args);
                self.define_all(data.results(), &results);
                return Ok(());
            }
            Op::Atomic(op, access) => {
                let result = self.atomic(op, access, args);
                self.define_all(data.results(), result.as_slice());
                return Ok(());
            }
            Op::Kernel { number, inputs, .. } => {
                let results = self.call_kernel(data, number.into(), inputs.into());
                self.define_all(data.results(), &results);
                return Ok(());
            }
            Op::MemoryBase { memory, .. } => {
                let base = self.memory_base(memory);
                self.note(base, Origin::Base(Region::Memory(memory)))
            }
            Op::MemoryLength(memory) | Op::SharedLength(memory) => {
                let length = self.memory_length(memory);
                self.note(length, Origin::Length(Region::Memory(memory)))
            }
            Op::MemorySize(memory) | Op::SharedSize(memory) => {
                let pages = self.memory_pages(memory);
                self.narrow(pages, self.func.ty(data.result()))
            }
            Op::MemoryGrow(memory) => {
                let old_pages = self.grow_memory(memory, args[0]);
                self.narrow(old_pages, self.func.ty(data.result()))
            }
            Op::TableSize(table) => {
                let size = self.table_size(table);
                self.narrow(size, self.func.ty(data.result()))
            }
            Op::TableGrow(table) => {
                let old_size = self.grow_table(table, args)?;
                self.narrow(old_size, self.func.ty(data.result()))
            }
            Op::TableGet(table) => {
                let index = self.wide(args[0]);
                self.table_get(table, index)?
            }
            Op::RefIsNull => {
                let reference = self.value(args[0]);
                let is_null = self.is_null(reference);
                self.b.ins().uextend(I32, is_null)
            }
            Op::Ref(op, _) => self.reference(op, args)?,
            Op::RefTest(ty) => {
                let fits = self.has_type(args[0], ty)?;
                self.b.ins().uextend(I32, fits)
            }
            Op::RefCast(ty) => {
                let fits = self.has_type(args[0], ty)?;
                let misfits = self.b.ins().bxor_imm_u(fits, 1);
                self.trap_if(misfits, Trap::CastFailure);
                self.value(args[0])
            }
            Op::RefFunc(function) => {
                let function = self.b.ins().iconst(I32, i64::from(function));
                self.ask(Builtin::ref_func(), &[self.vmctx, function], I64)
            }
            Op::FuelLoad => {
                let place = self.in_store(layout.fuel_consumed());
                self.read(I64, place)
            }
            Op::EpochDeadline => {
                let place = self.in_store(layout.epoch_deadline());
                self.read(I64, place)
            }
            Op::EpochNow => {
                let epoch = self.read(I64, self.in_context(self.env.offsets.ptr.vmctx_epoch_ptr()));
                self.read(I64, runtime::Place::at(epoch))
            }
            op => return self.statement(op, args),
        };
        self.define(data.result(), result);
        Ok(())
    }

    /// An instruction that never has a result.
    fn statement(&mut self, op: Op, args: &[Value]) -> Result<(), Declined> {
        match op {
            Op::Access(access) => self.store(access, args),
            Op::GlobalSet(global) => {
                let value = self.value(args[0]);
                let place = self.global(global, self.func.ty(args[0]))?;
                self.write(place, value);
            }
            Op::MemoryFill(memory) => self.fill_memory(memory, args),
            Op::MemoryCopy { to, from } => {
                let source = self.memory_array(from);
                self.copy_memory(to, source, args)
            }
            Op::MemoryInit { memory, data } => {
                let source = self.data_array(data);
                self.copy_memory(memory, source, args)
            }
            Op::Fence => _ = self.b.ins().fence(),
            Op::DataDrop(data) => self.drop_data(data),
            Op::TableSet(table) => self.table_set(table, args)?,
            Op::TableFill(table) => self.fill_table(table, args)?,
            Op::TableCopy { to, from } => self.copy_table(to, from, args)?,
            Op::TableInit { table, elements } => self.init_table(table, elements, args)?,
            Op::ElemDrop(elements) => self.drop_elements(elements),
            Op::FuelStore => {
                let fuel = self.value(args[0]);
                let place = self.in_store(self.env.offsets.ptr.vm_store_context().fuel_consumed());
                self.write(place, fuel);
            }
            Op::Refuel => self.tell_rarely(Builtin::out_of_gas(), &[self.vmctx]),
            Op::NewEpoch => self.tell_rarely(Builtin::new_epoch(), &[self.vmctx]),
            Op::TrapIf(trap) => {
                let holds = self.condition(args[0], false);
                self.trap_if(holds, trap.into());
            }
            _ => unreachable!("{op} has a result, or is spelled out by the pipeline"),
        }
        Ok(())
    }

    /// Gives the instructions from here on the offset that a trap or a backtrace reports.
    fn blame(&mut self, offset: u32) {
        self.b.set_srcloc(SourceLoc::new(offset));
    }

    fn note(&mut self, value: clif::Value, origin: Origin) -> clif::Value {
        self.origins.push((value, origin));
        value
    }

    fn define(&mut self, value: Value, lowered: clif::Value) {
        if is_collected(self.func.ty(value)) {
            self.b.declare_value_needs_stack_map(lowered);
        }
        let held = if self.indices.contains(value) { self.extended(lowered) } else { lowered };
        self.values[value] = held.into();
    }

    fn define_all(&mut self, values: impl Iterator<Item = Value>, lowered: &[clif::Value]) {
        values.zip(lowered).for_each(|(value, &lowered)| self.define(value, lowered));
    }

    /// A vector comes as `i8x16`.
    fn value(&mut self, value: Value) -> clif::Value {
        self.value_as(value, clif_type(self.func.ty(value)))
    }

    /// `ty` chooses the lanes of a vector, which is kept with those that it was made with.
    fn value_as(&mut self, value: Value, ty: clif::Type) -> clif::Value {
        match self.func.as_const(value) {
            Some(Const::F32(bits)) => self.b.ins().f32const(Ieee32::with_bits(bits)),
            Some(Const::F64(bits)) => self.b.ins().f64const(Ieee64::with_bits(bits)),
            Some(Const::V128(bytes)) => self.vector_constant(ty, bytes),
            Some(integer) => self.b.ins().iconst(ty, integer.bits() as i64),
            None if self.indices.contains(value) => {
                let wide = self.wide(value);
                self.narrow(wide, Type::I32)
            }
            None => self.cast(self.values[value].expect("a definition before its use"), ty),
        }
    }

    fn cast(&mut self, value: clif::Value, ty: clif::Type) -> clif::Value {
        if self.type_of(value) == ty {
            return value;
        }
        self.b.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    fn type_of(&self, value: clif::Value) -> clif::Type {
        self.b.func.dfg.value_type(value)
    }

    /// The first `N` of `args`.
    fn operands<const N: usize>(&mut self, args: &[Value]) -> [clif::Value; N] {
        std::array::from_fn(|slot| self.value(args[slot]))
    }

    fn all_values(&mut self, args: &[Value]) -> ClifValues {
        args.iter().map(|&arg| self.value(arg)).collect()
    }
}
