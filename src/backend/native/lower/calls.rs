//! Calls between Wasm functions.

use super::control::trap_code;
use super::runtime::Place;
use super::{ClifValues, Lowering};
use crate::Declined;
use crate::backend::native::spectre::Origin;
use crate::ir::{Callee, Value};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F64, I8X16, I32, I64};
use cranelift_codegen::ir::{
    self as clif, AbiParam, ArgumentPurpose, InstBuilder, MemFlagsData, Signature,
};
use cranelift_codegen::isa::CallConv;
use smallvec::smallvec;
use wasmtime_environ::{
    BuiltinFunctionIndex as Builtin, FuncIndex, FuncKey, KnownFunc, ModuleInternedTypeIndex,
    PtrSize, Trap, TypeIndex, WasmValType,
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
    pub fn call(
        &mut self,
        callee: Callee,
        args: &[Value],
        is_tail: bool,
    ) -> Result<ClifValues, Declined> {
        let (Destination { code, context, ty }, args) = match callee {
            Callee::Direct(function) => (self.direct(FuncIndex::from_u32(function))?, args),
            Callee::Indirect { ty, table } => {
                let (&index, args) = args.split_last().expect("an index into the table");
                (self.indirect(table, index, ty)?, args)
            }
        };
        let mut values: ClifValues = smallvec![context, self.vmctx];
        values.extend(args.iter().map(|&arg| self.value(arg)));
        let ty = self.env.types[ty].unwrap_func();
        let signature =
            || signature(ty.params().iter().map(passed_as), ty.results().iter().map(passed_as));
        let call = match code {
            Code::Linked(key) => {
                let callee = self.declare(key, signature);
                let ins = self.b.ins();
                if is_tail { ins.return_call(callee, &values) } else { ins.call(callee, &values) }
            }
            Code::At(address) => {
                let signature = self.b.import_signature(signature());
                match is_tail {
                    true => self.b.ins().return_call_indirect(signature, address, &values),
                    false => self.b.ins().call_indirect(signature, address, &values),
                }
            }
        };
        Ok(ClifValues::from_slice(self.b.inst_results(call)))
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
        let ty = self.env.module.types[TypeIndex::from_u32(ty)].unwrap_module_type_index();
        let index = self.wide(index);
        let reference = self.table_get(table, index)?;
        self.note(reference, Origin::Record);
        let layout = self.env.offsets.ptr.vm_func_ref();
        let mut flags = MemFlagsData::trusted();
        if self.has_signals() {
            flags = flags.with_trap_code(Some(trap_code(Trap::IndirectCallToNull)));
        } else {
            let is_null = self.b.ins().icmp_imm_s(IntCC::Equal, reference, 0);
            self.trap_if(is_null, Trap::IndirectCallToNull);
        }
        let actual = self.b.ins().load(I32, flags, reference, i32::from(layout.type_index()));
        self.check_type(actual, ty);
        let code = Code::At(self.read(I64, Place::at(reference).field(layout.wasm_call())));
        Ok(Destination {
            code,
            context: self.read(I64, Place::at(reference).field(layout.vmctx())),
            ty,
        })
    }

    /// `actual` is the engine's number for a type.
    fn check_type(&mut self, actual: clif::Value, ty: ModuleInternedTypeIndex) {
        let numbers = self.follow(self.in_context(self.env.offsets.ptr.vmctx_type_ids_array()));
        let expected = self.read(I32, numbers.field(ty.as_u32() * I32.bytes()));
        let differs = self.b.ins().icmp(IntCC::NotEqual, actual, expected);
        if self.env.types[ty].is_final {
            return self.trap_if(differs, Trap::BadSignature);
        }
        self.rarely(differs, |this, next| {
            let fits = this.ask(Builtin::is_subtype(), &[this.vmctx, actual, expected], I32);
            let misfits = this.b.ins().icmp_imm_s(IntCC::Equal, fits, 0);
            this.trap_if(misfits, Trap::BadSignature);
            this.b.ins().jump(next, &[]);
        });
    }
}
