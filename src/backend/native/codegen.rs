//! From one function's IR to its machine code.

use super::{Environment, kernel, lower, spectre};
use crate::Declined;
use crate::ir::{Callee, Function, Op};
use cranelift_codegen::{CodegenError, Context, MachBuffer, control::ControlPlane, isa::x64};
use cranelift_frontend::FunctionBuilderContext;
use target_lexicon::Architecture;
use wasmparser::FunctionBody;
use wasmtime_cranelift::CompiledFunction;
use wasmtime_environ::FuncKey;

/// A function, and the kernels that it calls.
pub struct Code {
    pub function: Box<CompiledFunction>,
    pub kernels: Vec<(FuncKey, Box<CompiledFunction>)>,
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
        if func.polish && isa.triple().architecture == Architecture::X86_64 {
            super::polish::polish(&mut code);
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
        let kernels = kernels.iter().map(|kernel| (kernel.key, leaf(&kernel.code))).collect();
        let mut insts = func.layout.iter().flat_map(|&block| &func[block].insts);
        let needs_gc_heap =
            insts.any(|&inst| matches!(func[inst].op, Op::Call(Callee::Throw(_)) | Op::Catch(_)));
        Ok(Code { function: compiled, kernels, needs_gc_heap })
    }
}

/// A function that is just these bytes.
fn leaf(code: &[u8]) -> Box<CompiledFunction> {
    const CACHE_LINE: u32 = 64;
    let mut buffer = MachBuffer::<x64::Inst>::new();
    buffer.put_data(code);
    let buffer = buffer.finish(&Default::default(), &mut ControlPlane::default());
    let buffer = buffer.apply_base_srcloc(Default::default());
    Box::new(CompiledFunction::new(buffer, Default::default(), CACHE_LINE))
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
