// For packages that load their module from a fixed place.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

// Imports `entry` from a copy of the package in which `file` holds the module that the command
// line names, as `wrap` spells it.
export function importSwapped(entry, file, wrap = (bytes) => bytes) {
  const copy = mkdtempSync(join(tmpdir(), "hoist-package-"));
  process.on("exit", () => rmSync(copy, { recursive: true }));
  cpSync("package", copy, { recursive: true });
  // This fails if the package has no such file, whose place the new one could not take.
  rmSync(join(copy, file));
  writeFileSync(join(copy, file), wrap(readFileSync(process.argv[2])));
  return import(pathToFileURL(join(copy, entry)));
}
