// Usage: node run.mjs MODULE.wasm
import { createHash } from "node:crypto";
import { importSwapped } from "./swap.mjs";

const { format } = await importSwapped("dart_fmt_node.js", "dart_fmt.wasm");
const hash = createHash("sha256");
for (let file = 0; file < 12; file++) {
  let source = "import 'dart:async';\n";
  for (let i = 0; i < 25; i++) {
    source += `class T${i}<E extends num> with M{final List<E> items${file};T${i}(this.items${file});
Future<int> sum({int limit=${i * file},required String label})async{var s=0;for(final x in items${file}){
if(x>limit&&label.isNotEmpty){s+=await compute(x,label,[for(var k=0;k<${i};k++)k*k],(a,b)=>a.compareTo(b)*${file});}
else{s-=switch(x){<0=>1,0=>2,_=>items${file}.where((e)=>e>x).map((e)=>'$e of $label').toList().length};}}return s;}}\n`;
  }
  hash.update(format(source, `file${file}.dart`, { line_width: 50 + 5 * file }));
}
console.log(hash.digest("hex"));
// A syntax error is an exception within the module.
try {
  format("class {{", "broken.dart");
} catch (error) {
  console.log(String(error.message ?? error));
}
