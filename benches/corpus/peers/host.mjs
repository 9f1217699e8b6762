// Runs a kernel on V8. A kernel imports only fd_write, and prints one line.
import { readFileSync, writeSync } from "node:fs";

const fd_write = (fd, iovecs) => {
  const { buffer } = instance.exports.memory;
  writeSync(fd, new Uint8Array(buffer, ...new Uint32Array(buffer, iovecs, 2)));
  return 0;
};
const bytes = readFileSync(process.argv[2]);
// On one core, Node can end before an asynchronous compilation has settled.
const imports = { wasi_snapshot_preview1: { fd_write } };
const instance = new WebAssembly.Instance(new WebAssembly.Module(bytes), imports);
instance.exports._start();
