// Usage: node run.mjs MODULE.wasm
import { createHash } from "node:crypto";
import { importSwapped } from "./swap.mjs";

const { default: Vips } = await importSwapped("lib/vips-node.mjs", "lib/vips.wasm");
// The side module takes functions and data from the main one.
const vips = await Vips({ dynamicLibraries: ["vips-resvg.wasm"] });
const show = (bytes) => console.log(bytes.length, createHash("sha256").update(bytes).digest("hex"));

const WIDTH = 1024;
const rgb = Uint8Array.from({ length: WIDTH * WIDTH * 3 }, (_, i) => {
  const [channel, x, y] = [i % 3, Math.floor(i / 3) % WIDTH, Math.floor(i / 3 / WIDTH)];
  return [x >> 2, y >> 2, (x * x + y * y) >> 10][channel] + (Math.imul(i, 2654435761) >>> 29);
});
const image = vips.Image.newFromMemory(rgb, WIDTH, WIDTH, 3, "uchar").copy({ interpretation: "srgb" });
const edited = image.gaussblur(2).resize(0.7).rotate(10).sharpen().colourspace("srgb");
for (const format of [".jpg", ".png", ".webp"]) {
  const packed = edited.writeToBuffer(format);
  show(packed);
  show(vips.Image.newFromBuffer(packed).writeToMemory());
}
const svg = '<svg xmlns="http://www.w3.org/2000/svg" width="99" height="99"><circle cx="50" cy="50" r="40"/></svg>';
show(vips.Image.newFromBuffer(Buffer.from(svg)).writeToMemory());
vips.shutdown();
