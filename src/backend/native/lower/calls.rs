//! Calls between Wasm functions.

use super::control::trap_code;
use super::runtime::Place;
use super::{ClifValues, Lowering};
use crate::Declined;
use crate::backend::native::jump_table;
use crate::backend::native::spectre::{Origin, Region};
use crate::ir::{Block, Callee, Inst, Value};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F64, I8X16, I32, I64};
use cranelift_codegen::ir::{
    self as clif, AbiParam, ArgumentPurpose, InstBuilder, MemFlagsData, Signature,
};
use cranelift_codegen::isa::CallConv;
use wasmtime_environ::{
    BuiltinFunctionIndex as Builtin, FuncIndex, FuncKey, KnownFunc, ModuleInternedTypeIndex,
    PtrSize, TableIndex, Trap, TypeIndex, WasmValType,
};

/// Wasmtime's convention: the callee's context and the caller's come before the arguments.
pub fn signature(
    params: impl Iterator<Item = clif::Type>,
    results: impl Iterator<Item = clif::Type>,
) -> Signature {
    let contexts = [AbiParam::special(I64, ArgumentPurpose::VMContext), AbiParam::new(I64)];
    Signature {
        params: contexts.into_iter().chain(params.map(AbiParam::new)).collect(),
        returns: results.map(AbiParam::new).collect(),
        call_conv: CallConv::Tail,
    }
}

fn passed_as(ty: &WasmValType) -> clif::Type {
    match ty {
        WasmValType::I32 => I32,
        WasmValType::F32 => F32,
        WasmValType::F64 => F64,
        WasmValType::V128 => I8X16,
        WasmValType::Ref(_) if ty.is_vmgcref_type() => I32,
        WasmValType::I64 | WasmValType::Ref(_) => I64,
    }
}

/// How a call comes back.
#[derive(Clone, Copy)]
pub enum Way {
    Plain,
    Tail,
    /// By the edges of the block that it ends.
    Caught(Block),
}

enum Code {
    Linked(FuncKey),
    At(clif::Value),
}

struct Destination {
    code: Code,
    context: clif::Value,
    ty: ModuleInternedTypeIndex,
}

impl Lowering<'_> {
    /// A tail call is no instruction.
    pub fn call(
        &mut self,
        inst: Option<Inst>,
        callee: Callee,
        args: &[Value],
        way: Way,
    ) -> Result<ClifValues, Declined> {
        let (Destination { code, context, ty }, args) = match (callee, args) {
            (Callee::Direct(function), _) => (self.direct(FuncIndex::from_u32(function))?, args),
            (Callee::Indirect { ty, table }, &[ref args @ .., index])
                if self.is_x86()
                    && self.func.copied_tables.contains(&table)
                    && self.env.types[self.interned(ty)].is_final =>
            {
                let earlier = inst.and_then(|inst| self.func.repeated_calls.get(&inst));
                let known = earlier.map(|earlier| self.targets[earlier]);
                let code = known.unwrap_or_else(|| self.through_copy(table, index, ty));
                self.targets.extend(inst.map(|inst| (inst, code)));
                (
                    Destination {
                        code: Code::At(code),
                        context: self.vmctx,
                        ty: self.interned(ty),
                    },
                    args,
                )
            }
            (Callee::Indirect { ty, table }, &[ref args @ .., index]) => {
                (self.indirect(table, index, ty)?, args)
            }
            (Callee::Ref(ty), &[ref args @ .., reference]) => {
                (self.referenced(reference, ty), args)
            }
            (Callee::Throw(tag), _) => {
                let exception = self.new_exception(tag, args)?;
                return Ok(self.throw(exception, way));
            }
            (Callee::ThrowRef, &[exception]) => {
                let exception = self.value(exception);
                return Ok(self.throw(exception, way));
            }
            _ => unreachable!("{callee:?} lacks an operand"),
        };
        let mut values: ClifValues = [context, self.vmctx].into();
        values.extend(args.iter().map(|&arg| self.value(arg)));
        let ty = self.env.types[ty].unwrap_func();
        let signature =
            || signature(ty.params().iter().map(passed_as), ty.results().iter().map(passed_as));
        Ok(match code {
            Code::Linked(key) => {
                let callee = self.declare(key, signature);
                self.call_linked(callee, &values, way)
            }
            Code::At(address) => {
                let signature = self.b.import_signature(signature());
                self.call_address(address, signature, &values, way)
            }
        })
    }

    fn throw(&mut self, exception: clif::Value, way: Way) -> ClifValues {
        let (key, args) =
            (FuncKey::WasmToBuiltinTrampoline(Builtin::throw_ref()), [self.vmctx, exception]);
        let callee = self.declare_builtin(key, CallConv::Tail, &args, None);
        self.call_linked(callee, &args, way)
    }

    fn call_linked(&mut self, callee: clif::FuncRef, args: &[clif::Value], way: Way) -> ClifValues {
        let call = match way {
            Way::Plain => self.b.ins().call(callee, args),
            Way::Tail => self.b.ins().return_call(callee, args),
            Way::Caught(block) => {
                let handlers = self.handlers(block, self.b.func.dfg.ext_funcs[callee].signature);
                self.b.ins().try_call(callee, args, handlers.table);
                return self.after_handlers(block, handlers);
            }
        };
        ClifValues::from(self.b.inst_results(call))
    }

    fn call_address(
        &mut self,
        address: clif::Value,
        signature: clif::SigRef,
        args: &[clif::Value],
        way: Way,
    ) -> ClifValues {
        let call = match way {
            Way::Plain => self.b.ins().call_indirect(signature, address, args),
            Way::Tail => self.b.ins().return_call_indirect(signature, address, args),
            Way::Caught(block) => {
                let handlers = self.handlers(block, signature);
                self.b.ins().try_call_indirect(address, args, handlers.table);
                return self.after_handlers(block, handlers);
            }
        };
        ClifValues::from(self.b.inst_results(call))
    }

    fn direct(&mut self, function: FuncIndex) -> Result<Destination, Declined> {
        let (module, offsets) = (self.env.module, &self.env.offsets);
        let ty = module.functions[function].signature.unwrap_module_type_index();
        if let Some(own) = module.defined_func_index(function) {
            let code = Code::Linked(FuncKey::DefinedWasmFunction(module.module_index, own));
            return Ok(Destination { code, context: self.vmctx, ty });
        }
        let code = match self.env.translation.known_imported_functions[function] {
            Some(KnownFunc::FuncKey(key @ FuncKey::DefinedWasmFunction(..))) => Code::Linked(key),
            Some(_) => return Err(Declined::Feature("an intrinsic of Wasmtime's".into())),
            None => {
                let place = self.in_context(offsets.vmctx_vmfunction_import_wasm_call(function));
                Code::At(self.read(I64, place))
            }
        };
        let place = self.in_context(offsets.vmctx_vmfunction_import_vmctx(function));
        Ok(Destination { code, context: self.read(I64, place), ty })
    }

    /// Traps on the table's bounds, then on null, then on the type.
    fn indirect(&mut self, table: u32, index: Value, ty: u32) -> Result<Destination, Declined> {
        let (ty, index) = (self.interned(ty), self.wide(index));
        let record = self.table_get(table, index)?;
        let layout = self.env.offsets.ptr.vm_func_ref();
        let actual =
            self.read_unless_null(I32, record, layout.type_index(), Trap::IndirectCallToNull);
        self.check_type(actual, ty);
        let code = Code::At(self.read(I64, Place::at(record).field(layout.wasm_call())));
        Ok(Destination {
            code,
            context: self.read(I64, Place::at(record).field(layout.vmctx())),
            ty,
        })
    }

    /// The code that [`indirect`](Self::indirect) finds, by a [`jump_table`]. `ty` has no subtypes.
    fn through_copy(&mut self, table: u32, index: Value, ty: u32) -> clif::Value {
        let (ty, index) = (self.interned(ty), self.wide(index));
        let copy =
            self.declare(jump_table::key(self.env, table), || Signature::new(CallConv::Tail));
        let base = self.b.ins().func_addr(I64, copy);
        let size = self.env.module.tables[TableIndex::from_u32(table)].limits.min;
        let length = self.b.ins().iconst(I64, size.cast_signed());
        let slots = self.array(Region::Table(table), base, length);
        let (slot, flags) = self.slot(slots, index);
        let actual = self.b.ins().load(I32, flags, slot, 0);
        let differs =
            self.b.ins().icmp_imm_u(IntCC::NotEqual, actual, i64::from(self.env.type_number(ty)));
        self.rarely(differs, |this, _| {
            let actual = this.b.ins().load(I32, flags, slot, 0);
            let is_null =
                this.b.ins().icmp_imm_u(IntCC::Equal, actual, i64::from(jump_table::NULL));
            this.trap_if(is_null, Trap::IndirectCallToNull);
            this.trap(Trap::BadSignature);
        });
        let distance = self.b.ins().sload32(MemFlagsData::trusted(), slot, jump_table::DISTANCE);
        let code = self.b.ins().iadd(slot, distance);
        self.b.ins().iadd_imm_s(code, jump_table::SLOT_SIZE)
    }

    fn referenced(&mut self, reference: Value, ty: u32) -> Destination {
        let (record, layout) = (self.value(reference), self.env.offsets.ptr.vm_func_ref());
        let code = self.read_unless_null(I64, record, layout.wasm_call(), Trap::NullReference);
        let context = self.read(I64, Place::at(record).field(layout.vmctx()));
        Destination { code: Code::At(code), context, ty: self.interned(ty) }
    }

    /// Reads a field of a function's record.
    fn read_unless_null(
        &mut self,
        ty: clif::Type,
        record: clif::Value,
        field: u8,
        trap: Trap,
    ) -> clif::Value {
        self.note(record, Origin::Record);
        let mut flags = MemFlagsData::trusted();
        if self.has_signals() {
            flags = flags.with_trap_code(Some(trap_code(trap)));
        } else {
            let is_null = self.is_null(record);
            self.trap_if(is_null, trap);
        }
        self.b.ins().load(ty, flags, record, i32::from(field))
    }

    pub fn interned(&self, ty: u32) -> ModuleInternedTypeIndex {
        self.env.module.types[TypeIndex::from_u32(ty)].unwrap_module_type_index()
    }

    /// The engine's number for a type.
    pub fn engine_type(&mut self, ty: ModuleInternedTypeIndex) -> clif::Value {
        let numbers = self.follow(self.in_context(self.env.offsets.ptr.vmctx_type_ids_array()));
        self.read(I32, numbers.field(ty.as_u32() * I32.bytes()))
    }

    /// Both are the engine's numbers.
    pub fn is_subtype(&mut self, actual: clif::Value, expected: clif::Value) -> clif::Value {
        self.ask(Builtin::is_subtype(), &[self.vmctx, actual, expected], I32)
    }

    fn check_type(&mut self, actual: clif::Value, ty: ModuleInternedTypeIndex) {
        let expected = self.engine_type(ty);
        let differs = self.b.ins().icmp(IntCC::NotEqual, actual, expected);
        if self.env.types[ty].is_final {
            return self.trap_if(differs, Trap::BadSignature);
        }
        self.rarely(differs, |this, next| {
            let fits = this.is_subtype(actual, expected);
            let misfits = this.b.ins().icmp_imm_s(IntCC::Equal, fits, 0);
            this.trap_if(misfits, Trap::BadSignature);
            this.b.ins().jump(next, &[]);
        });
    }
}
