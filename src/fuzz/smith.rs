//! Modules from wasm-smith, which cover the operators.

use super::dice::Dice;

pub(super) fn module(dice: &mut Dice) -> Vec<u8> {
    let config = wasm_smith::Config {
        exceptions_enabled: dice.one_in(2),
        gc_enabled: dice.one_in(3),
        threads_enabled: dice.one_in(4),
        relaxed_simd_enabled: dice.one_in(2),
        wide_arithmetic_enabled: dice.one_in(2),
        simd_enabled: dice.one_in(2),
        allow_floats: !dice.one_in(3),
        custom_page_sizes_enabled: dice.one_in(4),
        disallow_traps: dice.one_in(2),
        allow_start_export: dice.one_in(8),
        max_imports: dice.pick(&[0, 4]),
        export_everything: true,
        min_types: 3,
        max_types: 8,
        min_funcs: 3,
        max_funcs: 8,
        max_globals: 8,
        max_tags: 2,
        max_data_segments: 3,
        max_element_segments: 3,
        max_elements: 8,
        min_memories: 1,
        max_memories: 2,
        max_memory32_bytes: 1 << 18,
        max_memory64_bytes: 1 << 18,
        max_tables: 2,
        max_table_elements: 20,
        max_instructions: dice.pick(&[100, 30, 400]),
        ..Default::default()
    };
    let Ok(mut module) = wasm_smith::Module::new(config, &mut dice.0) else {
        return wasm_encoder::Module::new().finish();
    };
    // Without this most calls of a function that loops are left out.
    module.ensure_termination(2000).expect("all bodies are wasm-smith's own");
    module.to_bytes()
}
