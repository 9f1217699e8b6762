// Runs a kernel on V8, and prints its line, its processor time in microseconds, and its counter.
import { readFileSync } from "node:fs";

let printed = "";
const fd_write = (fd, iovecs) => {
  const { buffer } = exports.memory;
  printed += Buffer.from(buffer, ...new Uint32Array(buffer, iovecs, 2));
  return 0;
};
const module = new WebAssembly.Module(readFileSync(process.argv[2]));
const { exports } = new WebAssembly.Instance(module, { wasi_snapshot_preview1: { fd_write } });
const before = process.cpuUsage();
exports._start();
const { user, system } = process.cpuUsage(before);
console.log(JSON.stringify([printed, user + system, exports.hoist_fuel?.value.toString() ?? null]));
