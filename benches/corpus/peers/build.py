#!/usr/bin/env python3
"""Build the prepared C kernels for the peers: native clang, Polly, wasm2c and Wasmer's LLVM.

    build.py CORPUS

Needs clang 19 with Polly, and wasm2c and wasmer on PATH. It also builds CORPUS/.idle, a kernel that
does nothing, whose time is what a peer takes to start. A C program that `prepare.py --native` has
built is compiled for Wasmer too.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
CLANG = os.environ.get("CLANG", "clang-19")
NATIVE = [CLANG, "-O3", "-march=native", "-ffp-contract=off"]


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def build_for_wasmer(folder: Path) -> None:
    module = folder / "module.wasm"
    run("wasmer", "compile", "--quiet", "--llvm", module, "-o", folder / "module.wasmu")


def build(source: Path, folder: Path, wabt: Path) -> None:
    module = folder / "module.wasm"
    run(*NATIVE, source, "-lm", "-o", folder / "native")
    run(*NATIVE, "-mllvm", "-polly", source, "-lm", "-o", folder / "polly")
    build_for_wasmer(folder)
    runtime = wabt / "share" / "wabt" / "wasm2c"
    with tempfile.TemporaryDirectory() as scratch:
        translated = Path(scratch, "kernel.c")
        run("wasm2c", module, "--module-name=kernel", "-o", translated)
        sources = [translated, HERE / "host.c"]
        sources += [runtime / "wasm-rt-impl.c", runtime / "wasm-rt-mem-impl.c"]
        include = [f"-I{path}" for path in (scratch, wabt / "include", runtime)]
        run(*NATIVE, *include, *sources, "-lm", "-o", folder / "wasm2c")


def main() -> None:
    wasm2c = shutil.which("wasm2c")
    if len(sys.argv) != 2 or wasm2c is None:
        sys.exit(__doc__)
    corpus, wabt = Path(sys.argv[1]), Path(wasm2c).resolve().parent.parent
    idle = corpus / ".idle"
    idle.mkdir(exist_ok=True)
    run(CLANG, "--target=wasm32", "-nostdlib", HERE / "idle.c", "-o", idle / "module.wasm")
    build(HERE / "idle.c", idle, wabt)
    for source in sorted((HERE.parent / "kernels").glob("*.c")):
        if (corpus / source.stem).is_dir():
            build(source, corpus / source.stem, wabt)
            print(f"{source.stem}: ready", flush=True)
    for driver in sorted((HERE.parent / "workloads").glob("*/driver.c")):
        folder = corpus / driver.parent.name
        if (folder / "native").is_file():
            build_for_wasmer(folder)
            print(f"{folder.name}: ready", flush=True)


if __name__ == "__main__":
    main()
