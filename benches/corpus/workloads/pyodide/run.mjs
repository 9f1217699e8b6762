// Usage: node run.mjs MODULE.wasm
import { importSwapped } from "./swap.mjs";

const { loadPyodide } = await importSwapped("pyodide.mjs", "pyodide.asm.wasm");
const python = await loadPyodide({ env: { PYTHONHASHSEED: "0" } });
python.globals.set("twice", (number) => 2 * number);
python.runPython(`
import collections, decimal, hashlib, json, random, re, zlib

random.seed(1)
words = ["".join(random.choices("abcdefgh", k=random.randint(2, 7))) for _ in range(60000)]
text = json.dumps([{"word": word, "rank": rank / 7} for rank, word in enumerate(sorted(words))])
packed = zlib.compress(text.encode(), 9)
assert len(json.loads(zlib.decompress(packed))) == len(words)
print(len(packed), hashlib.sha256(packed).hexdigest())
print(collections.Counter(re.findall(r"a[b-e]+f", text)).most_common(4))
decimal.getcontext().prec = 3000
print(str(decimal.Decimal(2).sqrt())[-30:], pow(3, 20000) % 1000003)
print(sum(twice(number) for number in range(5000)))
try:
    json.loads(text[:-1])
except ValueError as error:
    print(error)
`);
