//! Real threads on one shared memory, through both back ends.

use std::thread;

use hoist::Rewrite;
use hoist::host::Setting;
use wasmtime::{
    Engine, Instance, MemoryType, Module, SharedMemory, Store, WasmParams, WasmResults,
};

use crate::{compile, load, strict};

const THREADS: i32 = 4;
const ROUNDS: i32 = 2000;
const PAGES: i32 = 40;

const GUEST: &str = r#"(module
    (import "host" "memory" (memory 1 40 shared))
    ;; Plain accesses under a lock, and an atomic count beside them.
    (func (export "count") (param $n i32)
        (loop $next
            (drop (i32.load (i32.const 4)))
            (loop $lock
                (if (i32.atomic.rmw.cmpxchg (i32.const 0) (i32.const 0) (i32.const 1))
                    (then
                        (drop (memory.atomic.wait32 (i32.const 0) (i32.const 1) (i64.const -1)))
                        (br $lock))))
            (i32.store (i32.const 4) (i32.add (i32.load (i32.const 4)) (i32.const 1)))
            (i32.atomic.store (i32.const 0) (i32.const 0))
            (drop (memory.atomic.notify (i32.const 0) (i32.const 1)))
            (drop (i64.atomic.rmw.add (i32.const 8) (i64.const 3)))
            (br_if $next (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
    (func (export "totals") (result i32 i64) (i32.load (i32.const 4)) (i64.load (i32.const 8)))
    ;; Each thread has every fourth byte. A wider store would undo its neighbours'.
    (func (export "stripe") (param $first i32) (param $n i32)
        (local $p i32)
        (loop $again
            (local.set $p (local.get $first))
            (loop $next
                (i32.store8 offset=64 (local.get $p)
                    (i32.add (i32.load8_u offset=64 (local.get $p)) (i32.const 1)))
                (br_if $next (i32.lt_u (local.tee $p (i32.add (local.get $p) (i32.const 4))) (i32.const 1024))))
            (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
    (func (export "byte") (param i32) (result i32) (i32.load8_u offset=64 (local.get 0)))
    (func (export "grow") (param $last i32)
        (local $page i32)
        (loop $next
            (local.set $page (memory.grow (i32.const 1)))
            (i32.store (i32.shl (local.get $page) (i32.const 16)) (local.get $page))
            (i32.atomic.store (i32.const 16) (local.get $page))
            (br_if $next (i32.lt_u (local.get $page) (local.get $last)))))
    ;; Makes no call, so nothing but the accesses themselves can refresh the length.
    (func (export "follow") (param $last i32) (result i32)
        (local $page i32) (local $sum i32)
        (loop $next
            (local.set $page (i32.add (local.get $page) (i32.const 1)))
            (loop $size (br_if $size (i32.le_u (memory.size) (local.get $page))))
            (loop $flag (br_if $flag (i32.lt_u (i32.atomic.load (i32.const 16)) (local.get $page))))
            (local.set $sum (i32.add (local.get $sum) (i32.load (i32.shl (local.get $page) (i32.const 16)))))
            (br_if $next (i32.lt_u (local.get $page) (local.get $last))))
        (local.get $sum)))"#;

struct Process {
    module: Module,
    memory: SharedMemory,
}

impl Process {
    fn call<R: WasmResults>(&self, name: &str, args: impl WasmParams) -> R {
        let mut store = Store::new(self.module.engine(), ());
        _ = store.set_fuel(1 << 40);
        store.set_epoch_deadline(1);
        let instance = Instance::new(&mut store, &self.module, &[self.memory.clone().into()]);
        let function = instance.unwrap().get_typed_func(&mut store, name).unwrap();
        function.call(&mut store, args).unwrap()
    }

    fn together(&self, work: impl Fn(i32) + Sync) {
        let work = &work;
        thread::scope(|scope| (0..THREADS).for_each(|n| _ = scope.spawn(move || work(n))));
    }
}

fn for_each_process(test: impl Fn(&Process)) {
    let mut options = strict();
    (options.rewrite, options.eager, options.enable) =
        (Rewrite::All, true, vec![hoist::Feature::Simd]);
    let wasm = hoist::optimize(GUEST.as_bytes(), &options).unwrap();
    // Without signals every access is compared with the length.
    for setting in [Setting::Default, Setting::Fuel, Setting::Epoch, Setting::NoSignals] {
        let engine = Engine::new(setting.config().unwrap().shared_memory(true)).unwrap();
        let native = compile(&engine, GUEST);
        assert_eq!((wasm.report.declined, native.report.declined), (0, 0));
        for module in [load(&engine, &native.bytes), Module::new(&engine, &wasm.bytes).unwrap()] {
            let memory = SharedMemory::new(&engine, MemoryType::shared(1, PAGES as u32)).unwrap();
            test(&Process { module, memory });
        }
    }
}

#[test]
fn a_lock_protects_plain_accesses() {
    for_each_process(|process| {
        process.together(|_| process.call("count", ROUNDS));
        let all = THREADS * ROUNDS;
        assert_eq!(process.call::<(i32, i64)>("totals", ()), (all, 3 * i64::from(all)));
    });
}

#[test]
fn neighbouring_bytes_belong_to_other_threads() {
    for_each_process(|process| {
        process.together(|first| process.call("stripe", (first, ROUNDS)));
        assert!((0..1024).step_by(7).all(|at| process.call::<i32>("byte", at) == ROUNDS % 256));
    });
}

#[test]
fn a_running_function_sees_another_thread_grow_the_memory() {
    for_each_process(|process| {
        process.together(|number| match number {
            0 => {
                thread::sleep(std::time::Duration::from_millis(20));
                process.call("grow", PAGES - 1)
            }
            _ => assert_eq!(process.call::<i32>("follow", PAGES - 1), (1..PAGES).sum::<i32>()),
        });
    });
}
