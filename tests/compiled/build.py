"""Rebuild the modules in this folder from their sources, whose `//;` lines are the script.

Needs what `benches/corpus/prepare.py` needs for the kernels, and `wasm-tools` on PATH. The modules
are committed, so the tests need none of that.
"""

import os
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
CLANG = os.environ.get("CLANG", "clang-19")


def output(*command: str | Path) -> str:
    return subprocess.run(command, cwd=HERE, check=True, stdout=subprocess.PIPE, text=True).stdout


def compile_c(source: Path, module: Path) -> None:
    flags = ["--target=wasm32", "-O2", "-ffp-contract=off", "-mbulk-memory", "-nostdlib"]
    output(CLANG, *flags, "-c", source.name, "-o", module.with_suffix(".o"))
    # No -O when linking: with it, clang runs any wasm-opt that it finds.
    link = "-Wl,--no-entry,--export-dynamic,--allow-undefined,-z,stack-size=4096"
    output(CLANG, "--target=wasm32", "-nostdlib", link, module.with_suffix(".o"), "-o", module)


def compile_rust(source: Path, module: Path) -> None:
    sysroot = os.environ.get("RUST_WASM_SYSROOT")
    rustc = Path(sysroot, "bin", "rustc") if sysroot else "rustc"
    flags = ["--target=wasm32-unknown-unknown", "--edition=2024", "--crate-type=cdylib"]
    flags += ["-Copt-level=2", "-Cpanic=abort", "-Clto", "-Cstrip=debuginfo"]
    output(rustc, *flags, "-Clink-arg=-zstack-size=4096", source.name, "-o", module)


def main() -> None:
    for source in sorted([*HERE.glob("*.c"), *HERE.glob("*.rs")]):
        with tempfile.TemporaryDirectory() as scratch:
            module = Path(scratch, "module.wasm")
            (compile_c if source.suffix == ".c" else compile_rust)(source, module)
            text = output("wasm-tools", "print", "--indent-text", " ", module)
        lines = [line.strip() for line in source.read_text().splitlines()]
        script = "".join(f";;{line[3:]}\n" for line in lines if line.startswith("//;"))
        source.with_suffix(".wat").write_text(f";; Built from {source.name}.\n{script}{text}")


if __name__ == "__main__":
    main()
