// Usage: node run.mjs MODULE.wasm
import { createHash } from "node:crypto";
import { importSwapped } from "./swap.mjs";

const { default: swc } = await importSwapped("wasm.js", "wasm_bg.wasm");
let source = "enum Kind { Small, Large = 10 }\n";
for (let i = 0; i < 150; i++) {
  source += `export class Store${i}<T extends { id: number }> {
  #items = new Map<number, T>();
  async load(ids: number[], { limit = ${i}, ...rest }: Record<string, any> = {}): Promise<T[]> {
    for await (const item of fetchAll<T>(ids, rest)) this.#items.set(item?.id ?? ${i} ** 2, item);
    const kind = this.#items.size > limit ? Kind.Large : Kind.Small;
    return [...this.#items.values()].filter(({ id }) => id % (kind + 2) === 0 && \`\${id}-${i}\`);
  }
}\n`;
}
for (const [target, minify] of [["es5", false], ["es2017", true]]) {
  const compress = minify && { minify: { compress: true, mangle: true } };
  const jsc = { parser: { syntax: "typescript" }, target, ...compress };
  const { code, map } = swc.transformSync(source, { jsc, minify, sourceMaps: true });
  console.log(code.length, createHash("sha256").update(code).update(map).digest("hex"));
}
