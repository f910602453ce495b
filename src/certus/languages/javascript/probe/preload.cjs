// The probe that is loaded into every Node process of a test run, to record what the tests do.
//
// `launching.py` writes its request, `rewriting.py` makes the source call `process.__certus`, and
// `report.py` reads the records, one JSON array a line.
"use strict";

const assert = require("node:assert");
const hooks = require("node:async_hooks");
const fs = require("node:fs");
const { fileURLToPath } = require("node:url");
const { isMainThread } = require("node:worker_threads");

// How many function entries of one test are checked for being its own calls. Each check takes a
// stack trace, which would make a test with a long loop too slow.
const MOST_LOOKS = 5000;
// How much of a string argument is recorded: enough to recognise the call in a message.
const MOST_CHARACTERS = 300;
const asked = JSON.parse(fs.readFileSync(process.env.CERTUS_ASKED, "utf8"));
// Taken before any test can mock them.
const { appendFileSync } = fs;
const { stringify } = JSON;
const tests = new Set(asked.tests);
const said = new Set();

// Appends one record to the trace.
function say(...record) {
  appendFileSync(asked.trace, stringify(record) + "\n");
}

function sayOnce(...record) {
  const key = record.join("\0");
  if (!said.has(key)) say(...record);
  said.add(key);
}

// Records each watched file that is read.
function watchReads() {
  const watched = new Set(asked.files);
  for (const [owner, name] of [[fs, "readFileSync"], [fs, "readFile"], [fs, "createReadStream"], [fs.promises, "readFile"]]) {
    const real = owner[name];
    owner[name] = function (file) {
      const path = file instanceof URL ? fileURLToPath(file) : file;
      const full = typeof path === "string" && require("node:path").resolve(path);
      if (watched.has(full)) sayOnce("read", "", full);
      return real.apply(this, arguments);
    };
  }
  require("node:module").syncBuiltinESMExports();
}

const OWNER = Symbol("test");

// Marks all asynchronous work with the test of node:test that started it. Each such test is an
// async resource, and all that it starts descends from it.
function followNodeTests() {
  const init = (id, type, trigger, resource) => {
    resource[OWNER] = type === "Test" ? resource : hooks.executionAsyncResource()[OWNER];
  };
  hooks.createHook({ init }).enable();
}

// The running test as `mocha.cjs` last told of it.
let ofMocha;

// Returns the file and the title of the running test as one text, which is empty if none is running.
function currentTest(global) {
  if (ofMocha !== undefined) return ofMocha;
  const titles = [];
  let task = global.__vitest_worker__?.current;
  if (task) {
    if (task.type === "suite") return "";
    const file = task.file?.filepath;
    for (; task && !task.filepath; task = task.suite) titles.unshift(task.name);
    return `${file} ${titles.filter(Boolean).join(" ")}`;
  }
  const ofJest = global[Symbol.for("$$jest-matchers-object")]?.state;
  if (ofJest) return ofJest.currentTestName ? `${ofJest.testPath} ${ofJest.currentTestName}` : "";
  let test = hooks.executionAsyncResource()[OWNER];
  if (test?.reportedType === "suite") return "";
  for (; test?.parent; test = test.parent) titles.unshift(test.name);
  return titles.length ? `${process.argv[1]} ${titles.join(" ")}` : "";
}

// Says whether the function that was just entered was called by a test, and not by product code.
function isCalledByATest() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.prepareStackTrace = (error, frames) => frames;
  Error.stackTraceLimit = 8;
  // Skip this function, `enter`, and the function that was entered.
  const frames = new Error().stack.slice(3);
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const files = frames.map((each) => (each.getFileName() ?? "").replace(/^file:\/\/|\?.*$/g, ""));
  const caller = files.find((each) => each.startsWith(asked.tree) && !each.includes("/node_modules/"));
  return caller === undefined || tests.has(decodeURI(caller));
}

// Says whether an object is an array or an object literal, and not an instance of a class.
function isPlain(value) {
  const parent = Object.getPrototypeOf(value);
  return Array.isArray(value) || parent === null || Object.getPrototypeOf(parent) === null;
}

// Returns a value as text. Plain data is written out, and other objects show their class. No
// getter is run.
function spelt(value, depth = 0) {
  if (typeof value === "string") return stringify(value.slice(0, MOST_CHARACTERS));
  if (typeof value === "function") return "<function>";
  if (value === null || typeof value !== "object") return String(value);
  if (!isPlain(value) || depth > 3) return `<${value.constructor?.name}>`;
  const parts = Object.keys(value).slice(0, 20).map((key) => {
    const own = spelt(Object.getOwnPropertyDescriptor(value, key)?.value, depth + 1);
    return Array.isArray(value) ? own : `${key}: ${own}`;
  });
  return Array.isArray(value) ? `[${parts.join(", ")}]` : `{${parts.join(", ")}}`;
}

// Returns a value that is slightly wrong.
function nearly(value, depth = 0) {
  if (typeof value === "number") return value + 1 === value || Number.isNaN(value) ? 0 : value + 1;
  if (typeof value === "bigint") return value + 1n;
  if (typeof value === "string") return `${value}~`;
  if (typeof value === "boolean") return !value;
  if (value === null || value === undefined) return 0;
  if (typeof value.then === "function") return value.then((each) => nearly(each));
  if (typeof value !== "object" || depth > 2) return value;
  const copy = Array.isArray(value) ? value.slice() : Object.create(Object.getPrototypeOf(value));
  for (const key of Object.keys(value)) copy[key] = nearly(value[key], depth + 1);
  if (Array.isArray(value) && !value.length) copy.push(0);
  return copy;
}

// By test, how many functions it has entered.
const looks = new Map();
// The last call that a test made.
let latest;
// What `enter` returns for a call that is left alone.
const untouched = { give: (value) => value };

const recorder = asked.recording && new (require("./recorder.cjs"))({ ...asked.recording, tree: asked.tree, folder: asked.tree.replace(/\/tree$/, "") }, currentTest, say);

process.__certus = {
  // Jest gives tests a copy of this object, so the recorder is reached through functions.
  recorder: recorder && Object.fromEntries(["exported", "seen", "entered"].map((name) => [name, recorder[name].bind(recorder)])),

  running(test) {
    ofMocha = test;
  },

  // Called before each watched statement.
  hit(global, path, line) {
    if (recorder) recorder.hits++;
    sayOnce("line", currentTest(global), path, line);
  },

  // Called on entry to each function. In the result, `idle` tells the function to return at once,
  // and `give` is passed its return value, and may make that wrong.
  enter(global, path, name, given) {
    const test = currentTest(global);
    sayOnce("ran", test, path, name);
    looks.set(test, (looks.get(test) ?? 0) + 1);
    if (looks.get(test) === MOST_LOOKS) say("lost", test);
    if (!test || looks.get(test) >= MOST_LOOKS || !isCalledByATest()) return untouched;
    const values = given();
    while (values.length && values.at(-1) === undefined) values.pop();
    const call = `${name}(${values.map((each) => spelt(each)).join(", ")})`.slice(0, 2 * MOST_CHARACTERS);
    say("call", test, name, call);
    const [target, mode] = asked.targets[test] ?? [];
    latest = { test, call };
    return {
      idle: target === call && mode === "idle",
      give(value) {
        const isData = value === null || typeof value !== "object" || isPlain(value);
        const kind = value === undefined ? "nothing" : isData ? "plain" : "object";
        sayOnce("gives", test, call, kind);
        if (target !== call) return value;
        return mode === "near" ? nearly(value) : value ? null : "something";
      },
    };
  },

  // Called before each `throw`.
  throws() {
    if (latest) sayOnce("throws", latest.test, latest.call);
  },
};

// Records, at exit, each function of `node:assert` that has been replaced.
function watchAssertions() {
  const owners = { assert, "assert.strict": assert.strict };
  const before = Object.entries(owners).flatMap(([label, owner]) =>
    Object.entries(owner).map(([name, value]) => [`${label}.${name}`, () => owner[name] === value]));
  process.on("exit", () => {
    for (const [name, isKept] of before) if (!isKept()) sayOnce("rigged", "", name);
  });
}

// Jest may run tests in its own process, where one that reads `process.argv` would meet the options
// that were added to the project's command. Jest has read them by the next turn of the event loop.
function restoreArguments() {
  const own = JSON.parse(process.env.CERTUS_OPTIONS);
  setImmediate(() => process.argv.splice(2, Infinity, ...own));
}

if (process.argv.includes("--no-watchman")) restoreArguments();
if (asked.files.length) watchReads();
if (asked.traces && process.env.NODE_TEST_CONTEXT) followNodeTests();
if (isMainThread) watchAssertions();
