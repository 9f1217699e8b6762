// Usage: node run.mjs MODULE.wasm
// The package has no language model, so its module is only validated and compiled.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";

// Otherwise V8 compiles a function at its first call.
setFlagsFromString("--no-wasm-lazy-compilation");
const module = new WebAssembly.Module(readFileSync(process.argv[2]));
for (const list of [WebAssembly.Module.imports(module), WebAssembly.Module.exports(module)]) {
  const names = list.map(({ module, name, kind }) => `${module} ${name} ${kind}\n`).join("");
  console.log(list.length, createHash("sha256").update(names).digest("hex"));
}
