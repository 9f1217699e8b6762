//! The runtime's data structures and its builtin functions.

use super::{Lowering, is_collected};
use crate::Declined;
use crate::backend::native::spectre::Origin;
use crate::ir::Type;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{
    self as clif, AbiParam, ArgumentPurpose, Endianness, ExtFuncData, ExternalName,
    GlobalValueData, InstBuilder, MemFlagsData, Signature, UserExternalName,
};
use cranelift_codegen::isa::CallConv;
use target_lexicon::Architecture;
use wasmtime_environ::{BuiltinFunctionIndex as Builtin, FuncKey, GlobalIndex, PtrSize};

/// An address in the runtime's own data, which is always mapped and aligned.
#[derive(Clone, Copy)]
pub struct Place {
    base: clif::Value,
    offset: u32,
}

impl Place {
    pub fn at(base: clif::Value) -> Place {
        Place { base, offset: 0 }
    }

    pub fn field(self, offset: impl Into<u32>) -> Place {
        Place { offset: self.offset + offset.into(), ..self }
    }
}

fn trusted() -> MemFlagsData {
    MemFlagsData::trusted().with_endianness(Endianness::Little)
}

/// Storing or loading a collected reference takes the collector's barriers.
pub fn refuse_collected(ty: Type) -> Result<(), Declined> {
    if is_collected(ty) { Err(Declined::gc_heap()) } else { Ok(()) }
}

impl Lowering<'_> {
    pub fn is_x86(&self) -> bool {
        self.env.loader.isa.triple().architecture == Architecture::X86_64
    }

    pub fn read(&mut self, ty: clif::Type, Place { base, offset }: Place) -> clif::Value {
        self.b.ins().load(ty, trusted(), base, offset.cast_signed())
    }

    /// An `i64` that another thread may write.
    pub fn read_atomically(&mut self, Place { base, offset }: Place) -> clif::Value {
        let address = self.b.ins().iadd_imm_u(base, i64::from(offset));
        self.note(address, Origin::Record);
        self.b.ins().atomic_load(I64, trusted(), address)
    }

    pub fn write(&mut self, Place { base, offset }: Place, value: clif::Value) {
        self.b.ins().store(trusted(), value, base, offset.cast_signed());
    }

    /// Where the pointer at `place` leads.
    pub fn follow(&mut self, place: Place) -> Place {
        Place::at(self.read(I64, place))
    }

    /// A field of the instance's context.
    pub fn in_context(&self, offset: impl Into<u32>) -> Place {
        Place::at(self.vmctx).field(offset)
    }

    /// A field of the store's context. Its address is loaded each time, which is as cheap as
    /// reloading a spilled copy and takes no register.
    pub fn in_store(&mut self, offset: u8) -> Place {
        self.follow(self.in_context(self.env.offsets.ptr.vmctx_store_context())).field(offset)
    }

    /// Loads from the instance's context on, in the form that Cranelift's prologue takes.
    pub fn chain_from_context(&mut self, offsets: [u8; 2]) -> clif::GlobalValue {
        let func = &mut *self.b.func;
        let flags = func.dfg.mem_flags.insert_unchecked(MemFlagsData::trusted());
        let context = func.create_global_value(GlobalValueData::VMContext);
        offsets.into_iter().fold(context, |base, offset| {
            let offset = i32::from(offset).into();
            func.create_global_value(GlobalValueData::Load {
                base,
                offset,
                global_type: I64,
                flags,
            })
        })
    }

    pub fn global(&mut self, global: u32, ty: Type) -> Result<Place, Declined> {
        refuse_collected(ty)?;
        let (global, offsets) = (GlobalIndex::from_u32(global), &self.env.offsets);
        Ok(match self.env.module.defined_global_index(global) {
            Some(own) => self.in_context(offsets.vmctx_vmglobal_definition(own)),
            None => self.follow(self.in_context(offsets.vmctx_vmglobal_import_from(global))),
        })
    }

    /// Names a function of this artifact.
    pub fn declare(
        &mut self,
        key: FuncKey,
        signature: impl FnOnce() -> Signature,
    ) -> clif::FuncRef {
        *self.callees.entry(key).or_insert_with(|| {
            let (namespace, index) = key.into_raw_parts();
            let func = &mut *self.b.func;
            let name = func.declare_imported_user_function(UserExternalName { namespace, index });
            let (name, signature) = (ExternalName::User(name), func.import_signature(signature()));
            func.import_function(ExtFuncData { name, signature, colocated: true, patchable: false })
        })
    }

    /// Calls a builtin that has a result. The first argument is an instance's context.
    pub fn ask(&mut self, builtin: Builtin, args: &[clif::Value], ty: clif::Type) -> clif::Value {
        let key = FuncKey::WasmToBuiltinTrampoline(builtin);
        let call = self.call_builtin(key, CallConv::Tail, args, Some(ty));
        self.b.inst_results(call)[0]
    }

    /// Calls a builtin for its effect. Its trampoline raises any trap.
    pub fn tell(&mut self, builtin: Builtin, args: &[clif::Value]) {
        self.call_builtin(FuncKey::WasmToBuiltinTrampoline(builtin), CallConv::Tail, args, None);
    }

    /// As [`tell`](Self::tell), through a trampoline that saves every register. The call is slow,
    /// and costs the code around it nothing.
    pub fn tell_rarely(&mut self, builtin: Builtin, args: &[clif::Value]) {
        let key = FuncKey::PatchableToBuiltinTrampoline(builtin);
        self.call_builtin(key, CallConv::PreserveAll, args, None);
    }

    fn call_builtin(
        &mut self,
        key: FuncKey,
        call_conv: CallConv,
        args: &[clif::Value],
        result: Option<clif::Type>,
    ) -> clif::Inst {
        let callee = self.declare_builtin(key, call_conv, args, result);
        self.b.ins().call(callee, args)
    }

    pub fn declare_builtin(
        &mut self,
        key: FuncKey,
        call_conv: CallConv,
        args: &[clif::Value],
        result: Option<clif::Type>,
    ) -> clif::FuncRef {
        let mut params: Vec<_> = args.iter().map(|&arg| AbiParam::new(self.type_of(arg))).collect();
        params[0].purpose = ArgumentPurpose::VMContext;
        let returns = result.into_iter().map(AbiParam::new).collect();
        self.declare(key, || Signature { params, returns, call_conv })
    }
}
