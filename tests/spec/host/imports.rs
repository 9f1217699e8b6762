//! The host's functions. Each records its call.

use wasmtime::{Caller, Extern, FuncType, Linker, Result, Val, ValType, format_err};

use super::HostCall;
use super::values::from_vals;

pub type Log = Vec<HostCall>;

/// Gets the caller's memory and the arguments, and gives what it printed.
type Action = fn(&mut [u8], &[Val], &mut [Val]) -> Option<Vec<u8>>;

pub fn define(linker: &mut Linker<Log>) -> Result<()> {
    use ValType::{F32, F64, I32, I64};
    let mut define = |module, name: &'static str, params: &[_], results: &[_], action: Action| {
        let ty = FuncType::new(linker.engine(), params.to_vec(), results.to_vec());
        let function = move |caller: Caller<'_, Log>, args: &[Val], results: &mut [Val]| {
            call(caller, name, action, args, results)
        };
        linker.func_new(module, name, ty, function).map(drop)
    };
    for (name, params) in [
        ("print", &[][..]),
        ("print_i32", &[I32]),
        ("print_i64", &[I64]),
        ("print_f32", &[F32]),
        ("print_f64", &[F64]),
        ("print_i32_f32", &[I32, F32]),
        ("print_f64_f64", &[F64, F64]),
    ] {
        define("spectest", name, params, &[], |_, _, _| Some(Vec::new()))?;
    }
    define("host", "observe", &[I32], &[I32], observe)?;
    define("wasi_snapshot_preview1", "fd_write", &[I32, I32, I32, I32], &[I32], write)
}

fn call(
    mut caller: Caller<'_, Log>,
    name: &str,
    action: Action,
    args: &[Val],
    results: &mut [Val],
) -> Result<()> {
    let memory = caller.get_export("memory").and_then(Extern::into_memory);
    let bytes = memory.map_or(&mut [][..], |memory| memory.data_mut(&mut caller));
    let printed = action(bytes, args, results).ok_or_else(|| format_err!("{name} failed"))?;
    let (args, fuel_left) = (from_vals(&mut caller, args)?, caller.get_fuel().ok());
    caller.data_mut().push(HostCall { name: name.into(), args, fuel_left, printed });
    Ok(())
}

/// Prints the byte at an address, if there is one, flips its low bit and returns the next address.
fn observe(memory: &mut [u8], args: &[Val], results: &mut [Val]) -> Option<Vec<u8>> {
    let address = args[0].i32()?;
    results[0] = Val::I32(address.wrapping_add(1));
    let byte = memory.get_mut(address as u32 as usize);
    Some(byte.map(|byte| std::mem::replace(byte, *byte ^ 1)).into_iter().collect())
}

/// Enough of WASI for the kernels, which write one buffer.
fn write(memory: &mut [u8], args: &[Val], results: &mut [Val]) -> Option<Vec<u8>> {
    let word = |at: usize| Some(u32::from_le_bytes(*memory.get(at..)?.first_chunk()?) as usize);
    let buffer = args[1].i32()? as u32 as usize;
    results[0] = Val::I32(0);
    Some(memory.get(word(buffer)?..)?.get(..word(buffer + 4)?)?.to_vec())
}
