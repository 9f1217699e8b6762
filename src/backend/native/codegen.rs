//! From one function's IR to its machine code.

use super::{Environment, lower, spectre};
use crate::Declined;
use crate::ir::Function;
use cranelift_codegen::{CodegenError, Context, control::ControlPlane};
use cranelift_frontend::FunctionBuilderContext;
use target_lexicon::Architecture;
use wasmparser::FunctionBody;
use wasmtime_cranelift::CompiledFunction;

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
    ) -> Result<Box<CompiledFunction>, Declined> {
        let isa = &*env.loader.isa;
        // Taken, so that a function that is given up half way leaves nothing for the next.
        let (mut context, mut builder) =
            self.0.take().unwrap_or_else(|| (Context::new(), FunctionBuilderContext::new()));
        context.clear();
        let origins = lower(env, func, &mut context.func, &mut builder)?;
        if verify {
            cranelift_codegen::verify_function(&context.func, isa).map_err(CodegenError::from)?;
            spectre::check(env, &context.func, &origins)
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
        Ok(compiled)
    }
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
