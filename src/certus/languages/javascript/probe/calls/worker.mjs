// Runs inputs on one twin. `core/evidence/calls.py` describes the protocol, and `search/worker.py`
// writes the request.
//
// Orders come on descriptor 4 and answers go to 3, so that the project's own use of stdin and
// stdout cannot disturb them.

import fs from "node:fs";
import { inspect } from "node:util";
import vm from "node:vm";

import { Dom } from "./dom.mjs";
import { INPUT, ending, errorName, isTheInputsOwn, Missing, TooLong } from "./errors.mjs";
import { Loader } from "./loader.mjs";
import { Observer, operationsOf, TooLarge } from "./value_tree.mjs";
import { Watchdog } from "./watchdog.mjs";
import { World } from "./world.mjs";

// Watched statements after which an input counts as hung. Unlike a time, a count is the same on
// every machine.
const MOST_STEPS = 100_000;
// Characters of a result, or of output, that are kept to show: about a screenful.
const MOST_SHOWN = 4000;
// Modules that were loaded afresh are never freed. Past this size, a new process takes over.
const MOST_BYTES = 330 * 2 ** 20;
const LINE = 2 ** 20;
const PARTLY = 2 ** 19;
const IMPORT = /^import (?:\* as ([\w$]+)|([\w$]+)|\{ (.*) \}) from (".*");$/;
const SHOWN = { depth: 6, breakLength: Infinity, compact: 99 };

// Taken before the project can replace them.
const { readFileSync, readSync, writeSync } = fs;
const { parse, stringify } = JSON;
const asked = parse(readFileSync(process.argv[2], "utf8"));
const exit = process.exit.bind(process);

function answer(line) {
  const bytes = Buffer.from(`${line}\n`);
  for (let done = 0; done < bytes.length; ) done += writeSync(3, bytes, done);
}

const watchdog = new Watchdog();
const world = new World(asked);
const loader = new Loader(asked, watchdog);
const dom = asked.dom ? new Dom(asked) : undefined;

// What the running input has done. `search/instrumenting.py` makes the source call `__certus`.
let trace = { arcs: new Set(), steps: 0, most: Infinity, before: 0, last: 0 };
globalThis.__certus = (place, part) => {
  trace.arcs.add(place + (part ? PARTLY + part : trace.before) * LINE);
  trace.before = place % LINE;
  trace.last = place;
  // Thrown again at each later step, so that no `catch` can swallow it.
  if (++trace.steps > trace.most) throw new TooLong();
};

function startTracing(most) {
  trace = { arcs: new Set(), steps: 0, most, before: 0, last: 0 };
}

// Returns the values that a program imports, by their names in it.
async function imported(lines) {
  const values = {};
  for (const [, whole, main, listed, path] of lines.map((line) => IMPORT.exec(line))) {
    const module = await loader.import(parse(path));
    if (whole) values[whole] = module;
    for (const each of listed?.split(", ") ?? (main ? [`default as ${main}`] : [])) {
      const [name, local = name] = each.split(" as ");
      if (module[name] === undefined) throw new Missing();
      values[local] = module[name];
    }
  }
  return values;
}

// Compiles a program without its imports. Its last line gives the value, and `variables` gets a
// reader for each of its constants.
function compiled(lines, names, variables) {
  const declared = lines.flatMap((line) => /^const ([\w$]+) = /.exec(line)?.[1] ?? []);
  const readers = declared.map((name) => `${name}: () => ${name}`).join(", ");
  const body = `"use strict"; return async () => { __keep({ ${readers} });
${lines.slice(0, -1).join("\n")}\nreturn [${lines.at(-1)}\n]; };`;
  const make = vm.compileFunction(body, ["__keep", ...Object.keys(names)], { filename: INPUT });
  return make((readers) => Object.assign(variables, readers), ...Object.values(names));
}

// Returns the variables that have been set. Reading any other throws.
function valuesOf(readers) {
  return Object.entries(readers).flatMap(([name, read]) => {
    try {
      return [[name, read()]];
    } catch {
      return [];
    }
  });
}

// Returns what a person would see who printed the result.
function shown(outcome) {
  const { error } = outcome;
  const isError = error instanceof Error;
  const thrown = isError ? `${error.name}: ${error.message}`.replace(/: $/, "") : inspect(error, SHOWN);
  const text = "error" in outcome ? thrown : outcome.isPending ? "never settles" : inspect(outcome.value[0], SHOWN);
  // The stack of an error inside a result has line numbers, which are no behaviour.
  const cleaned = (each) => world.clean(each.replace(/\n\s+at .*/g, "").slice(0, MOST_SHOWN));
  return { text: cleaned(text), output: cleaned(world.output) };
}

// Returns the tree of an input's result, and of all that it left behind.
async function observed(outcome, observer, variables) {
  const seen = {};
  if ("error" in outcome) seen[" result"] = observer.raised(outcome.error, true);
  else seen[" result"] = outcome.isPending ? "never settles" : await observer.top(outcome.value[0]);
  await world.runTimers();
  for (const [name, value] of valuesOf(variables)) {
    if (typeof value !== "function") seen[` $${name}`] = await observer.held(value);
  }
  if (dom) seen[" $document.body.innerHTML"] = observer.text(dom.html);
  seen[" $Object.prototype"] = world.pollution;
  seen[" output"] = observer.text(world.output);
  seen[" files"] = ["files", "all", world.files((text) => observer.text(text))];
  return seen;
}

// Runs one input, and returns its line of the answer.
async function run(program, { mode, patience }) {
  const lines = program.split("\n");
  const variables = {};
  let start;
  try {
    const names = await imported(lines.filter((line) => IMPORT.test(line)));
    start = compiled(lines.filter((line) => !IMPORT.test(line)), names, variables);
  } catch {
    return `${stringify({ ending: "missing" })}\t${stringify(["program", "common", { " result": "missing", text: "does not exist" }])}`;
  }
  world.reset(program);
  dom?.reset();
  startTracing(mode === "wait" ? Infinity : MOST_STEPS * patience);
  watchdog.watch(patience);
  const observer = new Observer(world, (value) => loader.exports(value));
  let seen, outcome;
  try {
    outcome = await world.settled(start());
    if (mode === "show") {
      const value = outcome.value?.[0];
      if (value instanceof Promise) await world.settled(value);
      await world.runTimers();
      seen = shown(outcome);
    } else {
      seen = await observed(outcome, observer, variables);
    }
  } catch (error) {
    if (!(error instanceof TooLarge || error instanceof TooLong)) throw error;
    trace.steps = Infinity;
  }
  watchdog.rest();
  if (trace.steps > trace.most || trace.steps === Infinity) return '{"ending":"hung"}\t';
  const failure = "error" in outcome ? outcome : observer.failure;
  const facts = { ending: failure ? ending(failure.error) : "returned", arcs: [...trace.arcs], steps: trace.steps };
  if (failure) {
    facts.error = errorName(failure.error);
    facts.by_input = facts.ending === "raised" && isTheInputsOwn(failure.error, asked.tree);
  }
  if (facts.ending === "crashed") {
    // The statement that failed did not really run.
    const placeOf = (arc) => arc - (Math.floor(arc / LINE) % LINE) * LINE;
    facts.arcs = facts.arcs.map((arc) => (placeOf(arc) === trace.last ? trace.last + PARTLY * LINE : arc));
  }
  if (mode === "study" || mode === "examine") {
    const held = mode === "study" ? [...valuesOf(variables), ["result", observer.result]] : [];
    const objects = held.map(([name, value]) => [name, operationsOf(value)]).filter(([, each]) => each);
    facts.study = stringify({ program, objects: Object.fromEntries(objects) });
  }
  return `${stringify(facts)}\t${stringify(["program", "common", seen])}`;
}

// Forgets the project's modules, so that the next input finds none of the state that they held.
function startAfresh() {
  loader.forget();
  world.reset("");
  startTracing(Infinity);
}

startAfresh();
for (const path of asked.preload) await loader.import(`./${path}`).catch(() => {});
answer(`${stringify({ ending: "returned", arcs: [...trace.arcs] })}\t`);
while (readSync(4, Buffer.alloc(1))) {
  const batch = parse(readFileSync(asked.batch, "utf8"));
  for (const [position, program] of batch.programs.entries()) {
    if (batch.alone || !position) startAfresh();
    trace.most = Infinity;
    answer(await run(program, batch));
    if (position % 16 === 0 && process.memoryUsage.rss() > MOST_BYTES) exit(0);
  }
}
exit(0);
