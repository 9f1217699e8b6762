//! Puts a call to the host before each allocation. The checker's host collects garbage in every call.

use std::convert::Infallible;

use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{CodeSection, EntityType, ImportSection, Module, SectionId, TypeSection};
use wasmparser::{FunctionBody, ImportSectionReader, Operator, Parser, TypeSectionReader};

use crate::ir::ModuleInfo;

type Outcome<T = ()> = Result<T, Error<Infallible>>;

/// `None` if nothing in the valid `wasm` allocates.
pub(super) fn at_every_allocation(wasm: &[u8]) -> Option<Vec<u8>> {
    let info = ModuleInfo::read(wasm).ok()?;
    let (function, ty) = (info.imported_functions, info.types.len() as u32);
    let (mut module, mut adder) =
        (Module::new(), Adder { function, ty, is_imported: false, calls: 0 });
    adder.parse_core_module(&mut module, Parser::new(0), wasm).ok()?;
    (adder.calls > 0).then(|| module.finish())
}

/// The new import and its type each come last.
struct Adder {
    function: u32,
    ty: u32,
    is_imported: bool,
    calls: usize,
}

impl Adder {
    fn import(&mut self, imports: &mut ImportSection) {
        imports.import("host", "collect", EntityType::Function(self.ty));
        self.is_imported = true;
    }
}

impl Reencode for Adder {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Outcome<u32> {
        Ok(index + u32::from(index >= self.function))
    }

    fn parse_type_section(
        &mut self,
        types: &mut TypeSection,
        section: TypeSectionReader,
    ) -> Outcome {
        utils::parse_type_section(self, types, section)?;
        types.ty().function([], []);
        Ok(())
    }

    fn parse_import_section(
        &mut self,
        imports: &mut ImportSection,
        section: ImportSectionReader,
    ) -> Outcome {
        utils::parse_import_section(self, imports, section)?;
        self.import(imports);
        Ok(())
    }

    fn intersperse_section_hook(
        &mut self,
        module: &mut Module,
        _: Option<SectionId>,
        next: Option<SectionId>,
    ) -> Outcome {
        if next == Some(SectionId::Function) && !self.is_imported {
            let mut imports = ImportSection::new();
            self.import(&mut imports);
            module.section(&imports);
        }
        Ok(())
    }

    fn parse_function_body(&mut self, code: &mut CodeSection, body: FunctionBody) -> Outcome {
        let mut function = self.new_function_with_parsed_locals(&body)?;
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            if allocates(&operator) {
                function.instructions().call(self.function);
                self.calls += 1;
            }
            function.instruction(&self.instruction(operator)?);
        }
        code.function(&function);
        Ok(())
    }
}

fn allocates(operator: &Operator) -> bool {
    use Operator::*;
    matches!(operator, Throw { .. } | StructNew { .. } | StructNewDefault { .. })
        || matches!(operator, ArrayNew { .. } | ArrayNewDefault { .. } | ArrayNewFixed { .. })
        || matches!(operator, ArrayNewData { .. } | ArrayNewElem { .. })
}
