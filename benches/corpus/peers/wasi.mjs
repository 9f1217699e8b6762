// Runs a WASI command, and writes the microseconds that its thread took to standard error.
//
//     node wasi.mjs MODULE HOST_DIR::GUEST_DIR.. -- ARGS..
import { readFileSync } from "node:fs";
import { WASI } from "node:wasi";

const [module, ...rest] = process.argv.slice(2);
const dirs = rest.slice(0, rest.indexOf("--")).map((dir) => dir.split("::").reverse());
const args = ["module.wasm", ...rest.slice(dirs.length + 1)];
const wasi = new WASI({ version: "preview1", args, preopens: Object.fromEntries(dirs) });
const compiled = new WebAssembly.Module(readFileSync(module));
const instance = new WebAssembly.Instance(compiled, wasi.getImportObject());
const before = process.threadCpuUsage();
process.exitCode = wasi.start(instance);
const { user, system } = process.threadCpuUsage(before);
process.stderr.write(`\n${user + system}`);
