"use strict";
// Names, paths and remarks come from the module. They only ever become text nodes and titles.

const byId = (id) => document.getElementById(id);
const explanation = JSON.parse(byId("explanation").textContent);
const stages = JSON.parse(byId("stages").textContent);

const PAGE = 100;
const DEEPEST = 16;
// Lines are matched in quadratic time, so longer blocks are shown as replaced.
const MOST_PAIRS = 1e6;
const VECTOR_PASSES = new Set(["vectorize", "columns", "ahead"]);

// Control characters could reorder or hide what is around them.
const visible = (text) => String(text).replace(/\p{C}/gu, (it) => `\\u{${it.codePointAt(0).toString(16)}}`);
const hex = (offset) => `0x${offset.toString(16)}`;
const count = (number, unit) => `${number.toLocaleString("en")} ${unit}${number === 1 ? "" : "s"}`;
const regions = (func) => [func, ...func.loops];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat()) {
    if (child != null) node.append(child instanceof Node ? child : visible(child));
  }
  return node;
}

function place({ source, offset }) {
  const node = element("span", "place", source ? source.split(/[/\\]/).pop() : hex(offset));
  node.title = visible(`${source ?? "offset"} ${hex(offset)}`);
  return node;
}

function tone({ pass, verdict }) {
  return verdict === "done" && VECTOR_PASSES.has(pass) ? "vector" : verdict;
}

// One for each pass that matters. What it has done hides what it has refused.
function badges(region) {
  const passes = Map.groupBy(region.remarks.filter((it) => !it.routine), (it) => it.pass);
  const chosen = [...passes.values()].map((all) => all.find((it) => it.verdict === "done") ?? all[0]);
  return chosen.sort((a, b) => (a.verdict !== "done") - (b.verdict !== "done"));
}

function badge(remark) {
  const node = element("span", `badge ${tone(remark)}`, remark.pass);
  node.title = visible(`${remark.verdict}: ${remark.message}`);
  return node;
}

function heat({ runs, heat }, unit) {
  if (runs == null) return null;
  const bar = element("span");
  bar.style.width = `${100 * heat}%`;
  const text = `${count(runs, unit)}, ${(100 * heat).toFixed(1)}%`;
  return element("span", "count", text, element("span", "heat", bar));
}

function remarkTable(remarks) {
  const row = (remark) => {
    const verdict = remark.verdict === "done" ? "" : `${remark.verdict}: `;
    const times = remark.count > 1 ? ` (${remark.count} times)` : "";
    const cells = [badge(remark), place(remark), verdict + remark.message + times];
    return element("tr", remark.routine && "routine", cells.map((cell) => element("td", "", cell)));
  };
  const rows = remarks.toSorted((a, b) => a.routine - b.routine).map(row);
  return rows.length ? element("table", "remarks", rows) : element("p", "faint", "No remarks.");
}

// Pairs the items that both lists have, in order. The others are paired with nothing.
function align(before, after, key) {
  const [old, now] = [before.map(key), after.map(key)];
  const isSmall = old.length * now.length <= MOST_PAIRS;
  const shared = isSmall ? Array.from({ length: old.length + 1 }, () => new Uint32Array(now.length + 1)) : null;
  for (let i = old.length - 1; isSmall && i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      shared[i][j] = old[i] === now[j] ? shared[i + 1][j + 1] + 1 : Math.max(shared[i + 1][j], shared[i][j + 1]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < old.length || j < now.length; ) {
    if (old[i] === now[j]) pairs.push([before[i++], after[j++]]);
    else if (j === now.length || (i < old.length && (!isSmall || shared[i + 1][j] >= shared[i][j + 1]))) {
      pairs.push([before[i++], undefined]);
    } else pairs.push([undefined, after[j++]]);
  }
  return pairs;
}

function diffTable(pass, before, after) {
  const [rows, label] = [[], (lines) => lines[0].match(/^\w+/)[0]];
  // New blocks come last, so that both sides start with the loop itself.
  const known = new Set(before.map(label));
  const ordered = after.toSorted((a, b) => known.has(label(b)) - known.has(label(a)));
  for (const [old = [], now = []] of align(before, ordered, label)) {
    // A line that is added stands beside the first removed one that has no partner.
    let unpaired = rows.length;
    for (const [left, right] of align(old, now, String)) {
      if (left === undefined && unpaired < rows.length) rows[unpaired++][1] = right;
      else rows.push([left, right]);
      if (right !== undefined && rows.at(-1)[1] !== undefined) unpaired = rows.length;
    }
  }
  const cell = (text, other, change) => element("td", text !== undefined && text !== other && change, text);
  const row = ([left, right]) => element("tr", "", cell(left, right, "removed"), cell(right, left, "added"));
  const head = element("tr", "", element("th", "", `before ${pass}`), element("th", "", `after ${pass}`));
  return element("table", "diff", head, rows.map(row));
}

// The passes that change the blocks that came from this region, as buttons.
function history(func, region) {
  const staged = stages[func.offset];
  if (!staged) {
    const advice = `This page has no IR for this function. --function ${func.index} makes one that does.`;
    return func.fate === "declined" ? null : element("p", "faint", advice);
  }
  const isOwn = ([offset]) => region === func || (region.offset <= offset && offset < region.end);
  const [buttons, view] = [element("div", "passes"), element("div", "scroll")];
  const notable = new Set(badges(region).filter((it) => it.verdict === "done").map((it) => it.pass));
  let [previous, first] = [[], null];
  for (const [pass, positions] of staged.passes) {
    const blocks = positions.map((it) => staged.blocks[it]).filter(isOwn);
    const [before, after] = [previous, blocks.map(([, lines]) => lines.map((it) => staged.lines[it]))];
    if (before.join() === after.join()) continue;
    previous = after;
    const button = element("button", "", pass);
    button.onclick = () => {
      for (const other of buttons.children) other.ariaPressed = other === button;
      view.replaceChildren(diffTable(pass, before, after));
    };
    buttons.append(button);
    if (notable.has(pass) && (!first || VECTOR_PASSES.has(pass))) first = button;
  }
  (first ?? buttons.firstChild)?.click();
  return buttons.firstChild && element("div", "", buttons, view);
}

// Its contents are made when it is first opened.
function row(func, region, unit, ...head) {
  const tags = element("span", "", badges(region).map(badge));
  const node = element("details", region.runs === 0 && "idle", element("summary", "", head, place(region), tags, heat(region, unit)));
  const fill = () => node.append(element("div", "inside", remarkTable(region.remarks), history(func, region)));
  node.addEventListener("toggle", fill, { once: true });
  return node;
}

function card(func) {
  const name = element("bdi", "name", func.name ?? `function ${func.index}`);
  name.title = visible(`module ${func.module}, function ${func.index} ${func.symbol ?? ""}`);
  const fate = func.fate === "declined"
    ? element("span", "badge refused", `declined: ${func.reason ?? "see the notice"}`)
    : element("span", "faint", func.fate);
  const open = [element("section", "function", row(func, func, "call", name, fate))];
  for (const loop of func.loops) {
    const tones = badges(loop).map(tone);
    const best = ["vector", "done", "refused"].find((it) => tones.includes(it)) ?? "plain";
    const nest = element("div", `nest ${best}`, row(func, loop, "round", "loop"));
    open.length = Math.min(loop.depth, DEEPEST) + 1;
    open.at(-1).append(nest);
    open.push(nest);
  }
  return open[0];
}

function mentions(func, words) {
  const has = (text) => text?.toLowerCase().includes(words);
  const remarked = (it) => has(`${it.pass} ${it.verdict}: ${it.message}`);
  return [func.name, func.symbol, func.fate, func.reason, `function ${func.index}`].some(has) ||
    regions(func).some((region) => has(region.source) || region.remarks.some(remarked));
}

function list() {
  const [words, loopsOnly] = [byId("filter").value.trim().toLowerCase(), byId("loops-only").checked];
  const left = explanation.functions.filter((it) => (!loopsOnly || it.loops.length) && (!words || mentions(it, words)));
  byId("functions").replaceChildren(left.length ? "" : element("p", "faint", "No function matches."));
  byId("more").onclick = () => {
    byId("functions").append(...left.splice(0, PAGE).map(card));
    byId("more").hidden = left.length === 0;
    byId("more").textContent = `Show more (${left.length} left)`;
  };
  byId("more").onclick();
}

const { functions, input, notices, has_profile } = explanation;
const loops = functions.flatMap((func) => func.loops);
const fates = [...Map.groupBy(functions, (it) => it.fate)].map(([fate, all]) => `${all.length.toLocaleString("en")} ${fate}`);
const vectorized = loops.filter((loop) => loop.remarks.some((it) => tone(it) === "vector")).length;
// Without a profile, the functions that have IR here come first: they have the deepest nests.
if (!has_profile) functions.sort((a, b) => (b.offset in stages) - (a.offset in stages));
document.title = byId("title").textContent = visible(`hoist explain ${input}`);
byId("summary").textContent = `${count(functions.length, "function")} (${fates.join(", ")}) and ` +
  `${count(loops.length, "loop")} (${vectorized} vectorized). ${has_profile ? "The hottest come first. " : ""}` +
  "Open a row for its remarks and its IR.";
byId("summary").after(...notices.map((notice) => element("p", "", `Notice: ${notice}`)));
byId("loops-only").checked = !has_profile && loops.length > 0;
byId("filter").oninput = byId("loops-only").onchange = list;
list();
