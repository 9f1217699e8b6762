#!/usr/bin/env python3
"""Check that real compilers' modules give the same backtraces before and after `hoist opt`.

    scripts/backtraces/run.py HOIST

Needs the `wasmtime` package of Python, node, llvm-symbolizer and llvm-dwarfdump, clang with
wasm-ld, and a rustc that has wasm32-unknown-unknown. Uses emcc, if it is there, for a source map.
$CLANG, $RUSTC, $EMCC, $NODE, $LLVM_SYMBOLIZER and $LLVM_DWARFDUMP name other commands.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
ARGUMENTS = ["0", "1", "2", "3"]
CODE_SECTION = 10

WASMTIME = """
import sys, wasmtime
store = wasmtime.Store()
module = wasmtime.Module.from_file(store.engine, sys.argv[1])
try:
    wasmtime.Instance(store, module, []).exports(store)["run"](store, int(sys.argv[2]))
except (wasmtime.Trap, wasmtime.WasmtimeError) as error:
    print(error)
"""
NODE = """
Error.stackTraceLimit = 100;
const module = new WebAssembly.Module(fs.readFileSync(process.argv[1]));
try { new WebAssembly.Instance(module).exports.run(+process.argv[2]); }
catch (error) { console.log(error.stack); }
"""
LOOK_UP = """
const { SourceMap } = require("node:module");
const map = new SourceMap(JSON.parse(fs.readFileSync(process.argv[1])));
const { originalSource, originalLine, originalColumn } = map.findEntry(0, +process.argv[2]);
console.log(`${originalSource}:${originalLine + 1}:${originalColumn + 1}`);
"""


def tool(name: str) -> str:
    return os.environ.get(name.upper().replace("-", "_"), name)


def run(*command: str | Path) -> str:
    env = os.environ | {"WASMTIME_BACKTRACE_DETAILS": "1"}
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


def code_offset(module: Path) -> int:
    """DWARF's addresses count from here."""
    wasm, at = module.read_bytes(), 8
    while True:
        section, size, shift, at = wasm[at], 0, 0, at + 1
        while shift == 0 or wasm[at - 1] & 0x80:
            size, shift, at = size | (wasm[at] & 0x7F) << shift, shift + 7, at + 1
        if section == CODE_SECTION:
            return at
        at += size


def node_offsets(module: Path, argument: str) -> list[int]:
    stack = run(tool("node"), "-e", NODE, module, argument)
    return [int(offset, 16) for offset in re.findall(r"wasm-function\[\d+\]:(0x\w+)", stack)]


def in_wasmtime(module: Path, argument: str) -> list[str]:
    return re.findall(r"at (\S+:\d+\S*)", run(sys.executable, "-c", WASMTIME, module, argument))


def in_node_by_dwarf(module: Path, argument: str) -> list[str]:
    addresses = [hex(offset - code_offset(module)) for offset in node_offsets(module, argument)]
    # For an outermost frame, it looks up the name by an address of another kind.
    return run(tool("llvm-symbolizer"), "--functions=none", f"--obj={module}", *addresses).split()


def in_node_by_map(module: Path, argument: str) -> list[str]:
    offset = node_offsets(module, argument)[0]
    return [run(tool("node"), "-e", LOOK_UP, f"{module}.map", str(offset)).strip()]


def check(hoist: str, module: Path, *readers: Callable[[Path, str], list[str]]) -> bool:
    output, agrees = module.with_suffix(".opt.wasm"), True
    run(hoist, "opt", "--strict", module, "-o", output)
    run(tool("llvm-dwarfdump"), "--verify", "--quiet", output)
    for reader in readers:
        for argument in ARGUMENTS:
            before, after = reader(module, argument), reader(output, argument)
            if not before or before != after:
                print(f"{module.stem}, {reader.__name__}, {argument}:\n{before}\n{after}")
                agrees = False
    frames = [sum(len(node_offsets(m, a)) for a in ARGUMENTS) for m in (module, output)]
    print(f"{module.stem}: {'same' if agrees else 'DIFFERENT'}; frames in V8: {frames}")
    return agrees


def main(hoist: str, folder: Path) -> bool:
    results, sources = [], [HERE / "main.c", HERE / "other.c"]
    for name, flags in [
        ("clang-dwarf-4", ["-O2", "-gdwarf-4"]),
        ("clang-dwarf-5", ["-O2", "-gdwarf-5"]),
        ("clang-unoptimized", ["-O0", "-g"]),
        ("clang-lines-only", ["-O2", "-gline-tables-only"]),
    ]:
        module, clang = folder / f"{name}.wasm", [tool("clang"), "--target=wasm32"]
        objects = [folder / f"{source.stem}.o" for source in sources]
        for source, obj in zip(sources, objects, strict=True):
            run(*clang, *flags, "-c", source, "-o", obj)
        run(*clang, "-nostdlib", "-Wl,--no-entry", *objects, "-o", module)
        results.append(check(hoist, module, in_wasmtime, in_node_by_dwarf))
    for version in 4, 5:
        module = folder / f"rustc-dwarf-{version}.wasm"
        flags = ["--target=wasm32-unknown-unknown", "--edition=2024", "--crate-type=cdylib", "-gO"]
        run(tool("rustc"), *flags, f"-Cdwarf-version={version}", HERE / "lib.rs", "-o", module)
        results.append(check(hoist, module, in_wasmtime, in_node_by_dwarf))
    if shutil.which(tool("emcc")):
        module = folder / "emcc-source-map.wasm"
        run(tool("emcc"), "-O1", "-gsource-map", "--no-entry", *sources, "-o", module)
        results.append(check(hoist, module, in_node_by_map))
    return all(results)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(sys.argv[1], Path(scratch)))
