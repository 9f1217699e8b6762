//! The checker for the Spectre property accepts hoist's code, and rejects it once it is weakened.

use cranelift_codegen::ir::{self as clif, InstBuilder, Opcode, types};
use cranelift_frontend::FunctionBuilderContext;
use hoist::backend::native::kernel::{self, Assembled};
use hoist::backend::native::{Loader, build, lower, spectre};
use hoist::host::Setting::{self, *};
use hoist::ir::ModuleInfo;
use hoist::job::Job;
use hoist::program::Program;
use iced_x86::{Code, Decoder, DecoderOptions, Encoder, Instruction, Mnemonic, OpKind, Register};
use wasmtime::Engine;

use crate::{compile, strict};

/// Changes one instruction, if it is of the right kind.
type Mutation = fn(&mut clif::Function, clif::Inst) -> Option<()>;

fn operands(func: &clif::Function, inst: clif::Inst, opcode: Opcode) -> Option<Vec<clif::Value>> {
    (func.dfg.insts[inst].opcode() == opcode).then(|| func.dfg.inst_args(inst).to_vec())
}

/// The processor may predict a plain select.
const UNGUARD: Mutation = |func, inst| {
    let args = operands(func, inst, Opcode::SelectSpectreGuard)?;
    func.replace(inst).select(args[0], args[1], args[2]);
    Some(())
};

const SIGN_EXTEND: Mutation = |func, inst| {
    let args = operands(func, inst, Opcode::Uextend)?;
    (func.dfg.ctrl_typevar(inst) == types::I64)
        .then(|| _ = func.replace(inst).sextend(types::I64, args[0]))
};

const UNMASK: Mutation = |func, inst| {
    let args = operands(func, inst, Opcode::Band)?;
    func.replace(inst).band(args[0], args[0]);
    Some(())
};

const ONE_BYTE_ON: Mutation = |func, inst| move_access(func, inst, 1);
const ONE_BYTE_BACK: Mutation = |func, inst| move_access(func, inst, -1);

fn move_access(func: &mut clif::Function, inst: clif::Inst, by: i32) -> Option<()> {
    let is_guests = !func.dfg.mem_flags[func.dfg.insts[inst].memflags()?].aligned();
    let (clif::InstructionData::Load { offset, .. } | clif::InstructionData::Store { offset, .. }) =
        &mut func.dfg.insts[inst]
    else {
        return None;
    };
    is_guests.then(|| *offset = (i32::from(*offset) + by).into())
}

/// Whether the checker accepts a function with these kernels.
type Accepts<'a> = &'a dyn Fn(&clif::Function, &[Assembled]) -> bool;

/// Lowers the one function in a module, which the checker has to accept. Then counts the mutants
/// that are rejected and that are accepted, according to `judge`.
fn count_mutants(
    engine: &Engine,
    fields: &str,
    judge: impl Fn(&clif::Function, &[Assembled], Accepts) -> Vec<bool>,
) -> (usize, usize) {
    let loader = Loader::of_engine(engine).unwrap().unwrap();
    let (wasm, mut all) = (wat::parse_str(format!("(module {fields})")).unwrap(), Vec::new());
    build(&loader, &|| Ok(()), &wasm, &mut |env, bodies| {
        let (module, target) = (ModuleInfo::read(&wasm)?, env.target(None));
        let job = Job {
            module: &module,
            program: &Program::default(),
            module_number: 0,
            target: &target,
            options: &strict(),
        };
        let (mut func, mut kernels) = (clif::Function::new(), Vec::new());
        let (origins, _) = job.run(0, &bodies[0], |optimized| {
            let assemble = |(number, one)| kernel::assemble(one, kernel::key(0, number), false);
            kernels = (0..).zip(&optimized.func.kernels).map(|k| assemble(k).unwrap()).collect();
            lower(env, &optimized.func, &kernels, &mut func, &mut FunctionBuilderContext::new())
                .map(Some)
        })?;
        let origins = origins.expect("a function that is not declined");
        spectre::check(env, &func, &origins, &kernels)
            .unwrap_or_else(|error| panic!("{error}\n{func}"));
        all = judge(&func, &kernels, &|func, kernels| {
            spectre::check(env, func, &origins, kernels).is_ok()
        });
        Ok(Vec::new())
    })
    .unwrap();
    let accepted = all.iter().filter(|&&is_accepted| is_accepted).count();
    (all.len() - accepted, accepted)
}

/// Applies `mutation` at each place in turn.
fn mutate_function(engine: &Engine, fields: &str, mutation: Mutation) -> (usize, usize) {
    count_mutants(engine, fields, |func, kernels, accepts| {
        let verdict = |inst| {
            let mut mutant = func.clone();
            mutation(&mut mutant, inst).map(|()| accepts(&mutant, kernels))
        };
        func.layout.blocks().flat_map(|b| func.layout.block_insts(b)).filter_map(verdict).collect()
    })
}

/// The same for code without vectors, whatever the machine has.
fn verdicts(setting: Setting, fields: &str, mutation: Mutation) -> (usize, usize) {
    mutate_function(&x86_64(setting, ""), fields, mutation)
}

fn x86_64(setting: Setting, extensions: &str) -> Engine {
    let mut config = setting.config().unwrap();
    config.target("x86_64-unknown-linux-gnu").unwrap();
    for extension in extensions.split_whitespace() {
        // SAFETY: these are Cranelift's own flags, and the code is never run.
        unsafe { config.cranelift_flag_enable(&format!("has_{extension}")) };
    }
    Engine::new(&config).unwrap()
}

const AVX2: &str = "sse3 ssse3 sse41 sse42 avx avx2";
const AVX512: &str = "sse3 ssse3 sse41 sse42 avx avx2 avx512f avx512dq avx512vbmi";

/// Changes one instruction of a kernel, if it is of the right kind, to one that is no longer.
type Patch = fn(&mut Instruction) -> Option<()>;

/// Applies `patch` at each place in the function's one kernel.
fn mutate_kernel(setting: Setting, fields: &str, patch: Patch) -> (usize, usize) {
    mutate_kernel_on(&x86_64(setting, AVX2), fields, patch)
}

fn mutate_kernel_on(engine: &Engine, fields: &str, patch: Patch) -> (usize, usize) {
    count_mutants(engine, fields, |func, kernels, accepts| {
        let [Assembled { key, code, frame }] = kernels else { panic!("no kernel in {fields}") };
        let verdict = |mut inst: Instruction| {
            let (place, mut encoder) =
                (inst.ip() as usize..inst.next_ip() as usize, Encoder::new(64));
            patch(&mut inst)?;
            encoder.encode(&inst, inst.ip()).ok().filter(|&length| length <= place.len())?;
            let (mut code, mut bytes) = (code.clone(), encoder.take_buffer());
            bytes.resize(place.len(), 0x90);
            code[place].copy_from_slice(&bytes);
            Some(accepts(func, &[Assembled { key: *key, code, frame: *frame }]))
        };
        let insts = Decoder::new(64, code, DecoderOptions::NONE).into_iter();
        insts.take_while(|inst| inst.code() != Code::Retnq).filter_map(verdict).collect()
    })
}

#[track_caller]
fn assert_rejects_all(setting: Setting, fields: &str, mutation: Mutation) {
    let (rejected, accepted) = verdicts(setting, fields, mutation);
    assert!(
        rejected > 0 && accepted == 0,
        "{accepted} pass, {rejected} fail at {setting}: {fields}"
    );
}

/// A module whose function has three parameters of the memory's index type.
fn function(index: &str, pages: u32, body: &str) -> String {
    let body = body.replace("ix", index);
    format!(
        "(memory {index} {pages}) (table {index} 3 funcref) (data $bytes \"abc\") (elem $funcs func 0)
        (func (param $p {index}) (param $q {index}) (param $n {index}) {body})"
    )
}

const STORE: &str = "(i32.store offset=100 (local.get $p) (i32.const 1))";

/// A loop of `$n` stores, each `step` after the last.
fn stream(step: &str) -> String {
    format!(
        "(loop {STORE} (local.set $p (ix.add (local.get $p) {step}))
            (br_if 0 (ix.ne (local.tee $n (ix.sub (local.get $n) (ix.const 1))) (ix.const 0))))"
    )
}

#[test]
fn an_access_needs_its_mask() {
    for pages in [0, 1] {
        for setting in [Bounds, GuardOnly, FixedReservation] {
            assert_rejects_all(setting, &function("i32", pages, STORE), UNGUARD);
        }
        for setting in [Default, Bounds] {
            assert_rejects_all(setting, &function("i64", pages, STORE), UNGUARD);
        }
    }
}

#[test]
fn a_table_needs_its_mask_at_every_layout() {
    for body in ["(call_indirect (local.get $p))", "(table.set (local.get $p) (ref.null func))"] {
        for index in ["i32", "i64"] {
            assert_rejects_all(Default, &function(index, 1, body), UNGUARD);
        }
    }
}

#[test]
fn a_bulk_operator_needs_its_pointers_and_its_count_masked() {
    for body in [
        "(memory.fill (local.get $p) (i32.const 0) (local.get $n))",
        "(memory.copy (local.get $p) (local.get $q) (local.get $n))",
        "(table.fill (local.get $p) (ref.null func) (local.get $n))",
    ] {
        assert_rejects_all(Bounds, &function("i32", 1, body), UNGUARD);
        assert_rejects_all(Default, &function("i64", 1, body), UNGUARD);
    }
    for body in [
        "(memory.init $bytes (local.get $p) (local.get $q) (local.get $n))",
        "(table.init $funcs (local.get $p) (local.get $q) (local.get $n))",
    ] {
        assert_rejects_all(Bounds, &function("i32", 1, body), UNGUARD);
    }
}

#[test]
fn an_index_must_not_be_wider_than_the_guard_allows() {
    assert_rejects_all(Default, &function("i32", 1, STORE), SIGN_EXTEND);
    // These have no check, because the index is small. The first folds its shift into the address.
    let scaled = "(i32.shl (i32.and (local.get $p) (i32.const 0xfffffff)) (i32.const 3))";
    let small = "(ix.and (local.get $p) (ix.const 0xfffc))";
    for (setting, index, at) in
        [(Default, "i32", scaled), (Bounds, "i32", small), (Default, "i64", small)]
    {
        let fields = function(index, 1, &format!("(i32.store {at} (i32.const 1))"));
        assert_rejects_all(setting, &fields, UNMASK);
    }
}

#[test]
fn a_fast_loop_needs_its_start_its_count_and_its_counter_clamped() {
    for step in
        ["(ix.const 4)", "(ix.const 12)", "(ix.const 28)", "(ix.const -4)", "(local.get $q)"]
    {
        for (index, pages) in [("i32", 1), ("i32", 0), ("i64", 1)] {
            let fields = function(index, pages, &stream(step));
            // The guards that only count iterations and fuel have no part in the proof.
            let (rejected, _) = verdicts(Sandbox, &fields, UNGUARD);
            assert!(rejected >= 4, "only {rejected} guards are needed in {fields}");
        }
    }
}

#[test]
fn a_counter_with_an_odd_start_can_pass_the_reservation() {
    let engine = crate::engine(|config| config.memory_guard_size(0));
    for (start, is_dropped) in [(0, true), (1, false)] {
        let module = format!(
            "(module (memory 1) (func (local $at i32) (local.set $at (i32.const {start}))
               (loop (br_if 0 (i32.load (local.get $at)) (local.set $at (i32.add (local.get $at) (i32.const 4)))))))"
        );
        let mut options = strict();
        (options.remarks, options.passes) = (true, hoist::Passes::Only(Vec::new()));
        let report = hoist::precompile(&engine, module.as_bytes(), &options).unwrap().report;
        let mut remarks = report.functions[0].remarks.iter();
        assert_eq!(remarks.any(|remark| remark.message.contains("index is small")), is_dropped);
    }
}

#[test]
fn bounds_are_exact_to_the_byte() {
    let store = "(i32.store (local.get $p) (i32.const 1))";
    for index in ["i32", "i64"] {
        for mutation in [ONE_BYTE_ON, ONE_BYTE_BACK] {
            assert_rejects_all(Bounds, &function(index, 1, store), mutation);
            // The slow copy's store, and the fast copy's at that end of a round.
            let fields = function(index, 1, &stream("(ix.const 4)").replace("offset=100", ""));
            assert!(verdicts(Bounds, &fields, mutation).0 >= 2, "{fields}");
        }
    }
}

#[test]
fn a_constant_index_and_streams_that_share_a_stride_are_understood() {
    let constant = STORE.replace("(local.get $p)", "(ix.const 70000)");
    assert_rejects_all(Bounds, &function("i32", 0, &constant), UNGUARD);
    // No memory is this long, so the address is always null.
    let far = STORE.replace("(local.get $p)", "(ix.const 0xa000000000000000)");
    assert_rejects_all(Bounds, &function("i64", 0, &far), UNGUARD);
    let second = "(i32.store (ix.add (local.get $p) (local.get $q)) (i32.const 2))";
    let body = stream("(local.get $q)").replace(STORE, &format!("{STORE} {second} {constant}"));
    for pages in [0, 1] {
        assert!(verdicts(Bounds, &function("i32", pages, &body), UNGUARD).0 >= 8);
    }
}

#[test]
fn an_index_that_stays_in_a_wide_register_is_still_narrow() {
    let body = "(loop (if (local.get $q) (then (local.set $p (i32.load (local.get $p)))))
        (br_if 0 (i32.load offset=4 (local.get $p))))";
    assert!(verdicts(Default, &function("i32", 1, body), SIGN_EXTEND).0 > 0);
}

#[test]
fn a_remainder_is_as_good_as_a_mask() {
    let engine = Engine::new(&Sandbox.config().unwrap()).unwrap();
    for divisor in [3, 7, 10, 641, 16_383] {
        for index in ["i32", "i64"] {
            let slot =
                format!("(ix.rem_u (ix.mul (local.get $n) (local.get $n)) (ix.const {divisor}))");
            let at = format!("(ix.add (local.get $p) (ix.shl {slot} (ix.const 2)))");
            let body =
                stream("(ix.const 0)").replace(STORE, &format!("(i32.store {at} (i32.const 1))"));
            let module = format!("(module {})", function(index, 1, &body));
            assert_eq!(compile(&engine, module).report.rewritten, 1);
        }
    }
}

#[test]
fn a_remainder_is_understood_without_folding() {
    let engine = Engine::new(&Sandbox.config().unwrap()).unwrap();
    let mut options = hoist::Options::default();
    (options.strict, options.verify, options.eager) = (true, true, true);
    options.passes = hoist::Passes::Only(vec!["version".into(), "divide".into()]);
    for (dividend, divisor) in
        [("(local.get 1)", 2), ("(i32.div_u (local.get 1) (i32.const 70000))", 7)]
    {
        let at = format!("(i32.add (local.get 0) (i32.rem_u {dividend} (i32.const {divisor})))");
        let module = format!(
            "(module (memory 1) (func (param i32 i32) (loop (i32.store {at} (i32.const 0)) (br 0))))"
        );
        assert_eq!(
            hoist::precompile(&engine, module.as_bytes(), &options).unwrap().report.rewritten,
            1
        );
    }
}

#[test]
fn nothing_is_asked_of_an_engine_without_the_mitigation() {
    assert_eq!(verdicts(NoSignals, &function("i32", 1, STORE), SIGN_EXTEND), (0, 1));

    let mut config = Sandbox.config().unwrap();
    // SAFETY: this is one of Cranelift's own flags, and the code is never run.
    unsafe { config.cranelift_flag_set("enable_heap_access_spectre_mitigation", "false") };
    let module = format!("(module {})", function("i32", 0, &stream("(ix.const 0)")));
    assert_eq!(compile(&Engine::new(&config).unwrap(), module).report.rewritten, 1);
}

/// A loop that gets a wide kernel. It adds to `$n` words that lie `step` apart.
fn sweep(index: &str, pages: u32, step: i32) -> String {
    let sum = "(i32.add (i32.load (local.get $p)) (i32.const 7))";
    let body = stream(&format!("(ix.const {step})"))
        .replace(STORE, &format!("(i32.store (local.get $p) {sum})"));
    function(index, pages, &body)
}

#[test]
fn a_kernel_needs_its_counter_clamped() {
    let patches: [Patch; 4] = [
        |inst| (inst.mnemonic() == Mnemonic::Cmovb).then(|| inst.set_code(Code::Mov_r64_rm64)),
        |inst| (inst.mnemonic() == Mnemonic::Cmovb).then(|| inst.set_code(Code::Cmova_r64_rm64)),
        |inst| (inst.mnemonic() == Mnemonic::Cmp).then(|| inst.set_op0_register(Register::RSI)),
        |inst| {
            (inst.memory_index() != Register::None).then(|| inst.set_memory_index(Register::RAX))
        },
    ];
    for setting in [Default, Sandbox] {
        for (patch, step) in patches.into_iter().flat_map(|patch| [(patch, 4), (patch, -4)]) {
            let (rejected, accepted) = mutate_kernel(setting, &sweep("i32", 1, step), patch);
            assert!(rejected > 0 && accepted == 0, "{accepted} pass, {rejected} fail at {setting}");
        }
    }
}

fn displace(inst: &mut Instruction, is_stream: bool, by: i64) -> Option<()> {
    let has_memory = inst.op_kinds().any(|kind| kind == OpKind::Memory);
    let is_wanted = has_memory && (inst.memory_index() != Register::None) == is_stream;
    (is_wanted && inst.mnemonic() != Mnemonic::Lea).then(|| {
        inst.set_memory_displacement64(inst.memory_displacement64().wrapping_add_signed(by));
        inst.set_memory_displ_size(1);
    })
}

#[test]
fn a_kernel_stays_within_what_its_guard_has_checked() {
    let patches: [Patch; 3] = [
        |inst| displace(inst, true, 1),
        |inst| displace(inst, true, -1),
        |inst| (inst.memory_index() != Register::None).then(|| inst.set_memory_index_scale(2)),
    ];
    for (index, pages, step) in [("i32", 1, 4), ("i32", 0, 4), ("i32", 1, -4), ("i64", 1, 4)] {
        for patch in patches {
            let fields = sweep(index, pages, step);
            let (rejected, accepted) = mutate_kernel(Bounds, &fields, patch);
            assert!(rejected > 0 && accepted == 0, "{accepted} pass, {rejected} fail: {fields}");
        }
    }
}

#[test]
fn pairs_of_rounds_need_the_machine_a_rising_stream_and_room_for_both() {
    let wide_accesses = |extensions, step, patch| {
        mutate_kernel_on(&x86_64(Bounds, extensions), &sweep("i32", 1, step), patch)
    };
    let one_further: Patch = |inst| {
        (inst.memory_size().size() == 64).then_some(())?;
        // This much still has a short encoding.
        displace(inst, true, 64)
    };
    assert_eq!(wide_accesses(AVX512, 4, one_further), (2, 0));
    assert_eq!(wide_accesses(AVX512, -4, one_further), (0, 0));
    assert_eq!(wide_accesses(AVX512.trim_end_matches("avx512vbmi"), 4, one_further), (0, 0));
}

#[test]
fn a_kernel_stays_within_its_frame_and_its_constants() {
    let patches: [Patch; 2] = [
        |inst| displace(inst, false, -1 - inst.memory_displacement64().cast_signed()),
        |inst| {
            (inst.mnemonic() == Mnemonic::Lea)
                .then(|| inst.set_memory_displacement64(inst.memory_displacement64() + 2))
        },
    ];
    for patch in patches {
        let (rejected, accepted) = mutate_kernel(Default, &sweep("i32", 1, 4), patch);
        assert!(rejected > 0 && accepted == 0, "{accepted} pass, {rejected} fail");
    }
}

#[test]
fn a_kernel_needs_its_caller_to_clamp_the_start_and_the_end() {
    let (engine, fields) = (x86_64(Bounds, AVX2), sweep("i32", 1, 4));
    // One guard is the slow copy's own.
    assert!(mutate_function(&engine, &fields, UNGUARD).0 >= 3);
}

#[test]
fn an_index_that_no_memory_can_reach_is_understood() {
    for mask in [0, 1] {
        let index =
            format!("(i32.add (i32.and (local.get 0) (i32.const {mask})) (i32.const -2079))");
        let module = format!(
            "(module (memory 0) (func (param i32) (loop (drop (f64.load offset=24 {index})) (br 0))))"
        );
        let (engine, mut options) = (x86_64(Sandbox, ""), strict());
        options.eager = true;
        hoist::precompile(&engine, module.as_bytes(), &options).unwrap();
    }
}

#[test]
fn a_stream_that_cannot_fit_needs_no_proof_without_the_mitigation() {
    let module = "(module (memory 0 0) (func (param i32) (loop
        (i32.store offset=4000 (local.get 0) (i32.load (local.get 0)))
        (local.set 0 (i32.sub (local.get 0) (i32.const 32))) (br 0))))";
    let mut options = strict();
    options.eager = true;
    hoist::precompile(&x86_64(NoSignals, ""), module.as_bytes(), &options).unwrap();
}

#[test]
fn a_count_that_comes_from_two_pointers_is_no_pointer() {
    let work = "(i32.store8 (local.get $p) (i32.load8_u (local.get $cell)))".repeat(30);
    let module = format!(
        "(module (memory 0) (func (param $p i32) (param $cell i32) (loop {work}
            (local.set $p (i32.add (local.get $p) (i32.const 1))) (br 0))))"
    );
    let mut options = strict();
    (options.eager, options.remarks) = (true, true);
    options.passes = hoist::Passes::Only(vec!["version".into()]);
    let output = hoist::precompile(&x86_64(Sandbox, ""), module.as_bytes(), &options).unwrap();
    assert!(output.report.functions[0].remarks[0].message.contains("1 cells"));
}

#[test]
fn a_loop_with_many_streams_is_understood() {
    let store = |n| format!("(i32.store8 (i32.mul (local.get 0) (i32.const {n})) (i32.const 0))");
    let module = format!(
        "(module (memory 1) (func (param i32) (loop {}
            (local.set 0 (i32.add (local.get 0) (i32.const 1))) (br 0))))",
        String::from_iter((1..90).map(store))
    );
    let mut options = strict();
    (options.eager, options.remarks) = (true, true);
    options.passes = hoist::Passes::Only(vec!["version".into()]);
    let output = hoist::precompile(&x86_64(Bounds, ""), module.as_bytes(), &options).unwrap();
    assert!(output.report.functions[0].remarks[0].message.contains("89 accesses"));
}

#[test]
fn variable_strides_beside_other_streams_are_understood() {
    let constant =
        "(i32.store8 (i32.shl (local.get $p) (i32.const 3)) (i32.load (i32.const 1024)))";
    // The guard makes the count zero if the two streams meet.
    let copy = |word| {
        let from = "(i32.shl (local.get $n) (i32.const 4))";
        format!("(i32.store offset={word} (local.get $p) (i32.load offset={word} {from}))")
    };
    for work in [constant, &[0, 4, 8, 12].map(copy).concat()] {
        let module = format!(
            "(module {})",
            function("i32", 0, &stream("(local.get $q)").replace(STORE, work))
        );
        let mut options = strict();
        options.eager = true;
        hoist::precompile(&x86_64(Sandbox, AVX2), module.as_bytes(), &options).unwrap();
    }
}

#[test]
fn many_streams_that_may_cross_are_understood() {
    // Each load has a stream of its own, and each adds a step to the count's chain of selects.
    let add = |sum, factor| {
        let row = format!("(i32.mul (local.get $q) (i32.const {factor}))");
        format!("(i32.add {sum} (i32.load (i32.sub {row} (i32.shl (local.get $n) (i32.const 3)))))")
    };
    let sum = (1..=16).fold("(i32.const 1)".to_owned(), add);
    let body = stream("(ix.const 4)").replace(STORE, &format!("(i32.store (local.get $p) {sum})"));
    let (module, mut options) = (format!("(module {})", function("i32", 1, &body)), strict());
    (options.eager, options.remarks) = (true, true);
    let output = hoist::precompile(&x86_64(Sandbox, AVX2), module.as_bytes(), &options).unwrap();
    let remarks = &output.report.functions[0].remarks;
    assert!(remarks.iter().any(|remark| remark.message.contains("in vectors")), "{remarks:#?}");
}

#[test]
fn a_counter_keeps_the_low_bits_that_its_step_lacks() {
    let index = "(i32.add (local.get $p) (i32.and (local.get $p) (i32.const 255)))";
    let body =
        stream("(ix.const 12)").replace(STORE, &format!("(i32.store {index} (i32.const 1))"));
    let body = format!("(local.set $p (i32.const 1)) {body}");
    assert!(verdicts(Bounds, &function("i32", 1, &body), ONE_BYTE_ON).0 > 0);
}
