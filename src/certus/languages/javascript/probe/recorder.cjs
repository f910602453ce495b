// Writes the calls that tests make as inputs for the search. `search/recording.py` rewrites the
// tests to pass each callee through `seen`, and the product to tell of its exports.
//
// Under Jest, the tests' values come from another realm, so `instanceof` is of no use here.
"use strict";

const { types } = require("node:util");

// Seeds kept of one test, so that a loop does not crowd out other tests.
const MOST_SEEDS = 40;
// The same for a test in a changed file, any of whose cases may be the one that shows the fix.
const MOST_SEEDS_IF_CHANGED = 400;
// Calls of one test that are written out, whether or not they reach the change.
const MOST_CALLS = 5000;
// Earlier calls that one seed may need. A longer one is slow to vary and hard to read.
const MOST_STEPS = 14;
const MOST_CHARACTERS = 5000;
const NAME = /^[A-Za-z_$][\w$]*$/;
const { stringify } = JSON;

class NotWritable extends Error {}
const NOT_WRITABLE = new NotWritable();

const isObject = (value) => (typeof value === "object" && value !== null) || typeof value === "function";
const access = (key) => (NAME.test(key) ? `.${key}` : `[${stringify(key)}]`);
const isRecord = (value) => {
  const parent = Object.getPrototypeOf(value);
  return typeof value === "object" && (!parent || !Object.getPrototypeOf(parent));
};
const attempt = (work) => {
  try {
    return work();
  } catch {
    return undefined;
  }
};
// Says whether a value can do anything, and so must be made again by the call that made it.
const hasBehaviour = (value) =>
  isObject(value) && !Array.isArray(value) && (!isRecord(value) || Object.values(Object.getOwnPropertyDescriptors(value)).some((each) => typeof each.value === "function"));

// The names by which an input can get at the project's exports.
class Exports {
  #publicNames;
  #modules = [];
  #unread = 0;
  #known = new WeakMap();

  constructor(publicNames) {
    this.#publicNames = publicNames;
  }

  add(path, read) {
    this.#modules.push([path, read]);
    this.#unread++;
  }

  // Returns `{ source, line }` for an export or a member of one: its expression and its import.
  find(value) {
    for (const [path, read] of this.#unread ? this.#modules.slice(-this.#unread) : []) {
      for (const [name, get] of Object.entries(attempt(read) ?? {})) attempt(() => this.#note(path, name, get()));
    }
    this.#unread = 0;
    return this.#known.get(value);
  }

  #note(path, name, value) {
    const [from, exported] = this.#publicNames[path]?.[name] ?? [path, name];
    const stem = path.replace(/(\/index)?\.\w+$/, "").split("/").at(-1).replace(/\W+(\w?)/g, (_, next) => next.toUpperCase());
    const own = typeof value === "function" && NAME.test(value.name) && !/^(_|default$)/.test(value.name) ? value.name : `${stem}Module`;
    const local = exported === "default" ? own : exported;
    const line = `import ${exported === "default" ? local : `{ ${local} }`} from ${stringify(`./${from}`)};`;
    const visit = (each, source, depth) => {
      // A public name is better than a private one, and then a short path than a long one.
      const rank = (this.#publicNames[path]?.[name] ? 0 : 10) + depth;
      if (!isObject(each) || this.#known.get(each)?.rank <= rank) return;
      this.#known.set(each, { source, line, rank });
      for (const key of depth < 2 && !Array.isArray(each) ? Object.keys(each).slice(0, 500) : []) {
        attempt(() => visit(each[key], source + access(key), depth + 1));
      }
    };
    if (NAME.test(local)) visit(value, local, 0);
  }
}

// One call that a test made, with all that is needed to make it again.
class Step {
  imports = new Set();
  // The objects that it uses, each made by an earlier step.
  uses = new Set();
  source = "";
  // The variable that holds its result, if that is an object with behaviour.
  variable = "";
  isAwaited = false;
  reachesTheChange = false;
}

module.exports = class Recorder {
  // How often a watched statement has run.
  hits = 0;
  #asked;
  #currentTest;
  #say;
  #exports;
  // For each object that a recorded call returned: its variable, and the steps that made or used it.
  #made = new WeakMap();
  #counts = new Map();
  #serial = 0;

  constructor(asked, currentTest, say) {
    this.#asked = asked;
    this.#currentTest = currentTest;
    this.#say = say;
    this.#exports = new Exports(asked.public);
  }

  // Notes a module's exports. `read` gives a function for each, since some are set only later.
  exported(path, read) {
    this.#exports.add(path, read);
  }

  // Returns what a test is about to call, or call a method of, wrapped so that the call is recorded.
  seen(global, value, isAsserted) {
    if (!isObject(value) || !(this.#made.has(value) || this.#exports.find(value) || this.#isNamespace(value))) return value;
    const call = (callee, given, run) => this.#record(global, isAsserted, callee, given, run);
    const named = (step) => this.#write(global, value, step, 0, true);
    return new Proxy(function () {}.bind(), {
      apply: (_, self, given) => call(named, given, () => Reflect.apply(value, undefined, given)),
      construct: (_, given) => call((step) => `new ${named(step)}`, given, () => Reflect.construct(value, given)),
      get: (_, key) => {
        const method = value[key];
        if (typeof method !== "function") return method;
        const isExport = !this.#made.has(value) && !this.#exports.find(value);
        const callee = (step) => (isExport ? this.#write(global, method, step, 0, true) : named(step) + access(String(key)));
        return (...given) => call(callee, given, () => Reflect.apply(method, value, given));
      },
      set: (_, key, given) => {
        this.#record(global, false, (step) => `${named(step)}${access(String(key))} = `, [given], () => void (value[key] = given));
        return true;
      },
    });
  }

  // Records a call of changed code that the product made itself.
  entered(global, value, given) {
    if (this.#exports.find(value)?.rank < 10) attempt(() => this.#offer(global, this.#step(global, (step) => this.#write(global, value, step, 0, true), given), false));
  }

  // Says whether an object is what `import * as name` or `require` gave for one of our modules.
  #isNamespace(value) {
    if (!isRecord(value)) return false;
    return Boolean(attempt(() => Object.keys(value).slice(0, 20).some((key) => typeof value[key] === "function" && this.#exports.find(value[key]))));
  }

  #count(test) {
    if (!this.#counts.has(test)) this.#counts.set(test, { calls: 0, seeds: new Set() });
    return this.#counts.get(test);
  }

  #step(global, callee, given) {
    if (++this.#count(this.#currentTest(global)).calls > MOST_CALLS) throw NOT_WRITABLE;
    const step = new Step();
    step.serial = ++this.#serial;
    step.page = global.document?.body?.innerHTML;
    step.source = `${callee(step)}(${given.map((each) => this.#write(global, each, step, 0)).join(", ")})`;
    return step;
  }

  #record(global, isAsserted, callee, given, run) {
    // It is written before the call, which may alter its arguments.
    const step = attempt(() => this.#step(global, callee, given));
    if (!step) return run();
    const before = this.hits;
    let result;
    try {
      return (result = run());
    } finally {
      attempt(() => this.#after(global, step, result, this.hits > before, isAsserted));
    }
  }

  #after(global, step, result, hasHit, isAsserted) {
    const histories = [...step.uses].map((each) => this.#made.get(each));
    step.reachesTheChange = hasHit || histories.some(({ steps }) => steps.some((each) => each.reachesTheChange));
    const isLazy = types.isPromise(result) || types.isGeneratorObject(result);
    // A changed constant shows in a call that runs no watched statement.
    if (step.reachesTheChange || isLazy || this.#asked.keeps_all) this.#offer(global, step, isAsserted);
    for (const { steps } of histories) if (steps.length <= MOST_STEPS) steps.push(step);
    if (!types.isPromise(result)) return this.#remember(step, result);
    step.isAwaited = true;
    result.then((value) => this.#remember(step, value), () => {});
  }

  #remember(step, result) {
    if (!hasBehaviour(result) || this.#made.has(result) || this.#exports.find(result)) return;
    const kind = typeof result === "function" || isRecord(result) ? "made" : String(result.constructor?.name).replace(/\W/g, "");
    step.variable = `${kind[0].toLowerCase()}${kind.slice(1)}_${step.serial}_`;
    this.#made.set(result, { variable: step.variable, steps: [step] });
  }

  // Reports a call as a seed, after the earlier calls that made and altered the objects it uses.
  #offer(global, last, isAsserted) {
    const test = this.#currentTest(global);
    const { seeds } = this.#count(test);
    const isChanged = this.#asked.changed.some((file) => test.includes(`/${file} `));
    if (seeds.size >= (isChanged ? MOST_SEEDS_IF_CHANGED : MOST_SEEDS)) return;
    const needed = new Set([last]);
    for (const step of needed) for (const each of step.uses) for (const earlier of this.#made.get(each).steps) needed.add(earlier);
    const steps = [...needed].sort((a, b) => a.serial - b.serial).filter((each) => each !== last);
    const lines = steps.map((each) => `${each.variable && `const ${each.variable} = `}${each.isAwaited ? "await " : ""}${each.source};`);
    const { page } = steps[0] ?? last;
    const imports = new Set([...needed].flatMap((each) => [...each.imports]));
    let program = [...imports, ...(page ? [`document.body.innerHTML = ${stringify(page)};`] : []), ...lines, last.source].join("\n");
    // Variables are numbered afresh, so that equal calls give equal seeds.
    steps.filter((each) => each.variable).forEach(({ variable }, at) => (program = program.replaceAll(variable, variable.replace(/_\d+_$/, at + 1))));
    if (steps.length > MOST_STEPS || program.length > MOST_CHARACTERS || seeds.has(program)) return;
    seeds.add(program);
    this.#say("seed", test, program, isAsserted ? "asserted" : "");
  }

  // Returns a value as source. A function is left for the host to check, as `__function("…")`.
  #write(global, value, step, depth, isCallee) {
    // A path into this twin would mean another thing to each worker.
    if (typeof value === "string") return stringify(value.replaceAll(this.#asked.tree, "/project").replaceAll(this.#asked.folder, ""));
    if (typeof value === "symbol") return `Symbol(${stringify(value.description ?? "")})`;
    if (!isObject(value)) return typeof value === "bigint" ? `${value}n` : Object.is(value, -0) ? "-0" : String(value);
    if (this.#made.has(value)) return step.uses.add(value), this.#made.get(value).variable;
    const exported = (isCallee || hasBehaviour(value)) && this.#exports.find(value);
    if (exported) return step.imports.add(exported.line), exported.source;
    if (depth > 8 || isCallee) throw NOT_WRITABLE;
    const inner = (each) => this.#write(global, each, step, depth + 1);
    const listed = (items) => {
      if (items.length > 300) throw NOT_WRITABLE;
      return `[${Array.from(items, inner).join(", ")}]`;
    };
    if (typeof value === "function") {
      if (global[value.name] === value) return value.name;
      const own = value.getMockImplementation ? (value.getMockImplementation() ?? ((first, second) => {})) : value;
      return `__function(${stringify(Function.prototype.toString.call(own))})`;
    }
    const kind = value.constructor?.name;
    if (Array.isArray(value)) return listed(value);
    if (types.isDate(value)) return `new Date(${value.getTime()})`;
    if (types.isRegExp(value)) return String(value);
    if (types.isMap(value) || types.isSet(value)) return `new ${types.isMap(value) ? "Map" : "Set"}(${listed([...value])})`;
    if (types.isTypedArray(value)) return kind === "Buffer" ? `Buffer.from(${listed(value)})` : `new ${kind}(${listed(value)})`;
    if (types.isNativeError(value)) return `new ${kind in globalThis ? kind : "Error"}(${stringify(value.message)})`;
    if (kind === "URL" || kind === "URLSearchParams") return `new ${kind}(${stringify(String(value))})`;
    if (typeof value.outerHTML === "string") return `document.createRange().createContextualFragment(${stringify(value.outerHTML)}).firstChild`;
    if (!isRecord(value)) throw NOT_WRITABLE;
    const keyOf = (key) => (key === "__proto__" ? `[${stringify(key)}]` : NAME.test(key) ? key : stringify(key));
    const pairs = Object.keys(value).map((key) => `${keyOf(key)}: ${inner(value[key])}`);
    if (!Object.getPrototypeOf(value)) pairs.unshift("__proto__: null");
    return pairs.length ? `{ ${pairs.join(", ")} }` : "{}";
  }
};
