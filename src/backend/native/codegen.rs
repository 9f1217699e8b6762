//! From one function's IR to its machine code.

use super::{Environment, kernel, lower, spectre};
use crate::Declined;
use crate::ir::{Callee, Function, Op};
use cranelift_codegen::ir::{UserExternalName, UserExternalNameRef};
use cranelift_codegen::{CodegenError, Context, MachBuffer, control::ControlPlane, isa::x64};
use cranelift_entity::PrimaryMap;
use cranelift_frontend::FunctionBuilderContext;
use target_lexicon::Architecture;
use wasmparser::FunctionBody;
use wasmtime_cranelift::CompiledFunction;
use wasmtime_environ::FuncKey;

/// A function, and what is linked along with it: the kernels that it calls, and copies of tables.
pub struct Code {
    pub function: Box<CompiledFunction>,
    pub companions: Vec<(FuncKey, Box<CompiledFunction>)>,
    /// The tables whose copies it may need.
    pub tables: Vec<u32>,
    /// The bytes of stack that a call of it takes.
    pub frame_size: u64,
    pub needs_gc_heap: bool,
}

/// Cranelift's working memory, which one thread uses again for each function.
#[derive(Default)]
pub struct Codegen(Option<(Context, FunctionBuilderContext)>);

impl Codegen {
    /// `func` is what became of `body`. With `verify`, Cranelift checks what it is given, and the
    /// Spectre property has to be proven.
    pub fn compile(
        &mut self,
        env: &Environment,
        func: &Function,
        body: &FunctionBody,
        verify: bool,
    ) -> Result<Code, Declined> {
        let isa = &*env.loader.isa;
        let assemble = |(number, kernel)| {
            let key = kernel::key(body.range().start as u32, number);
            kernel::assemble(kernel, key, isa.flags().enable_nan_canonicalization())
        };
        let kernels: Result<Vec<_>, _> = (0..).zip(&func.kernels).map(assemble).collect();
        let kernels =
            kernels.map_err(|error| Declined::Internal(format!("in a kernel: {error}")))?;
        // Taken, so that a function that is given up half way leaves nothing for the next.
        let (mut context, mut builder) =
            self.0.take().unwrap_or_else(|| (Context::new(), FunctionBuilderContext::new()));
        context.clear();
        let origins = lower(env, func, &kernels, &mut context.func, &mut builder)?;
        if verify {
            cranelift_codegen::verify_function(&context.func, isa).map_err(CodegenError::from)?;
            spectre::check(env, &context.func, &origins, &kernels)
                .map_err(|error| Declined::Internal(error.to_string()))?;
        }
        context.compile(isa, &mut ControlPlane::default()).map_err(|error| error.inner)?;
        let mut code = context.take_compiled_code().expect("a function that has just compiled");
        // The return address and the frame pointer are above the rest.
        let frame_size =
            16 + code.buffer.frame_layout().map_or(0, |frame| u64::from(frame.frame_to_fp_offset));
        if func.polish && isa.triple().architecture == Architecture::X86_64 {
            super::polish::polish(&mut code, func);
        }
        let unwind = if isa.flags().unwind_info() { code.create_unwind_info(isa)? } else { None };

        let alignment = code.buffer.alignment.max(isa.function_alignment().preferred);
        let callees = context.func.params.user_named_funcs().clone();
        let mut compiled = Box::new(CompiledFunction::new(code.buffer, callees, alignment));
        let (start, length) = (body.range().start as u32, body.range().len() as u32);
        compiled.set_address_map(start, length, env.loader.tunables.generate_address_map);
        if let Some(unwind) = unwind {
            compiled.set_unwind_info(unwind);
        }
        self.0 = Some((context, builder));
        let companions = kernels.iter().map(|kernel| (kernel.key, leaf(&kernel.code))).collect();
        let mut insts = func.layout.iter().flat_map(|&block| &func[block].insts);
        let needs_gc_heap =
            insts.any(|&inst| matches!(func[inst].op, Op::Call(Callee::Throw(_)) | Op::Catch(_)));
        let is_x86 = isa.triple().architecture == Architecture::X86_64;
        let tables = if is_x86 { func.copied_tables.clone() } else { Vec::new() };
        Ok(Code { function: compiled, companions, tables, frame_size, needs_gc_heap })
    }
}

/// A function that is just these bytes.
fn leaf(code: &[u8]) -> Box<CompiledFunction> {
    let mut buffer = MachBuffer::new();
    buffer.put_data(code);
    without_frame(buffer, PrimaryMap::new())
}

/// Bytes that Cranelift has not made. Their relocations refer to `callees`.
pub(super) fn without_frame(
    buffer: MachBuffer<x64::Inst>,
    callees: PrimaryMap<UserExternalNameRef, UserExternalName>,
) -> Box<CompiledFunction> {
    const CACHE_LINE: u32 = 64;
    let buffer = buffer.finish(&Default::default(), &mut ControlPlane::default());
    let buffer = buffer.apply_base_srcloc(Default::default());
    Box::new(CompiledFunction::new(buffer, callees, CACHE_LINE))
}

impl From<CodegenError> for Declined {
    fn from(error: CodegenError) -> Declined {
        match error {
            CodegenError::ImplLimitExceeded | CodegenError::CodeTooLarge => {
                Declined::Budget("the size of machine code")
            }
            error => Declined::Internal(format!("Cranelift: {error:?}")),
        }
    }
}
