// Usage: node run.mjs MODULE.wasm
import { deepEqual, ok } from "node:assert/strict";
import { createHash } from "node:crypto";
import { importSwapped } from "./swap.mjs";

const embed = (bytes) => `export const wasmSimdCode = Uint8Array.from([${[...bytes]}]);`;
const sha = await importSwapped("lib/index.js", "lib/wasmSimdCode.js", embed);
ok(sha.simdEnabled);

const data = Uint8Array.from({ length: 1 << 24 }, (_, i) => Math.imul(i, 2654435761) >>> 24);
for (const length of [0, 55, 64, 511, 513, data.length]) {
  const part = data.subarray(0, length);
  deepEqual(Buffer.from(sha.digest(part)), createHash("sha256").update(part).digest());
}
// A Merkle tree, whose nodes are hashed four at a time with SIMD.
let level = data;
while (level.length > 32) {
  const parents = new Uint8Array(level.length / 2);
  sha.hashInto(level, parents);
  level = parents;
}
console.log(Buffer.from(level).toString("hex"));
