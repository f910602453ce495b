// What an input finds around it: a clock, timers, random numbers, streams and an empty folder.
// All follow from the input's text, so both twins find the same.

import crypto from "node:crypto";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import timers from "node:timers";
import timersAsPromises from "node:timers/promises";
import { format } from "node:util";

import { Exit, TooLong } from "./errors.mjs";

// The clock starts within a year of this moment.
const EPOCH = Date.UTC(2025, 0, 1);
const YEAR = 365 * 24 * 3600 * 1000;
// Timers that one promise may wait for. With more, it is taken to hang.
const MOST_TIMERS = 1000;
// Timers that are run after the result is there. An interval never ends by itself.
const MOST_LATE_TIMERS = 20;
// Files compared of those that an input writes. The limit keeps replies small.
const MOST_FILES = 20;
const MOST_OUTPUT = 100_000;
const { readdirSync, readFileSync, rmSync } = fs;
const { setImmediate: soon, setTimeout: later } = timers;
const turn = () => new Promise((done) => soon(done));
const PROTOTYPES = [Object.prototype, Array.prototype, Function.prototype];

function hashOf(text) {
  let hash = 2166136261;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 16777619);
  return hash >>> 0;
}

export class World {
  output = "";
  #asked;
  #now = EPOCH;
  #began = EPOCH;
  #state = 1;
  #timers = new Map();
  #timersMade = 0;
  #variables = JSON.stringify(process.env);

  constructor(asked) {
    this.#asked = asked;
    fs.mkdirSync(asked.scratch, { recursive: true });
    process.chdir(asked.scratch);
    process.argv = [process.argv[0], "program"];
    this.#fixClock();
    this.#fixTimers();
    this.#fixRandomNumbers();
    this.#takeStreams();
    process.exit = (code) => {
      throw new Exit(code);
    };
    // A generated input must reach nothing outside, even where there is no sandbox.
    process.kill = net.Socket.prototype.connect = () => {
      throw Object.assign(new Error("an input may not reach outside its process"), { code: "ERR_ACCESS_DENIED" });
    };
    syncBuiltinESMExports();
  }

  // Clears what the last input left, and seeds the clock and the random numbers from this one.
  reset(program) {
    this.#state = hashOf(program);
    this.#now = this.#began = EPOCH + Math.floor(this.#random() * YEAR);
    this.#timers.clear();
    this.#timersMade = 0;
    this.output = "";
    process.exitCode = undefined;
    for (const each of PROTOTYPES) for (const key of Object.keys(each)) delete each[key];
    for (const name of readdirSync(this.#asked.scratch)) rmSync(`${this.#asked.scratch}/${name}`, { recursive: true, force: true });
    // Reading every variable is slow, so it is done only around an input that may set one.
    if (this.mayHaveSetVariables) process.env = JSON.parse(this.#variables);
    this.mayHaveSetVariables = program.includes("process.env") || !program;
  }

  #random() {
    this.#state = (this.#state + 0x9e3779b9) >>> 0;
    let mixed = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  }

  #fixClock() {
    Date.now = () => this.#now;
    globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
      apply: (target) => String(new target(this.#now)),
      construct: (target, given, heir) => Reflect.construct(target, given.length ? given : [this.#now], heir),
    });
    performance.now = () => this.#now - this.#began;
    process.hrtime = (since = [0, 0]) => [Math.floor(performance.now() / 1000) - since[0], (performance.now() % 1000) * 1e6 - since[1]];
    process.hrtime.bigint = () => BigInt(performance.now()) * 1_000_000n;
  }

  #fixTimers() {
    const set = (repeats) => (callback, delay, ...given) => {
      const id = ++this.#timersMade;
      const wait = delay >= 1 && delay < 2 ** 31 ? Math.floor(delay) : 1;
      const start = () => this.#timers.set(id, { at: this.#now + wait, fire });
      const fire = () => {
        if (repeats) start();
        callback(...given);
      };
      start();
      const timer = { ref: () => timer, unref: () => timer, hasRef: () => true, refresh: () => (start(), timer) };
      return Object.assign(timer, { [Symbol.toPrimitive]: () => id });
    };
    const clear = (timer) => void this.#timers.delete(Number(timer));
    const fakes = { setTimeout: set(false), setInterval: set(true), clearTimeout: clear, clearInterval: clear };
    timersAsPromises.setTimeout = (delay, value) => new Promise((done) => fakes.setTimeout(done, delay, value));
    fakes.setTimeout[Symbol.for("nodejs.util.promisify.custom")] = timersAsPromises.setTimeout;
    Object.assign(globalThis, fakes);
    Object.assign(timers, fakes);
  }

  #fixRandomNumbers() {
    Math.random = () => this.#random();
    const fill = (array) => {
      const bytes = new Uint8Array(array.buffer ?? array, array.byteOffset, array.byteLength);
      bytes.forEach((_, at) => (bytes[at] = this.#random() * 256));
      return array;
    };
    const randomUUID = () => "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => Math.floor(this.#random() * 16).toString(16));
    Object.assign(crypto.webcrypto, { getRandomValues: fill, randomUUID });
    const randomBytes = (size, callback) => {
      const bytes = fill(Buffer.alloc(size));
      return callback ? void queueMicrotask(() => callback(null, bytes)) : bytes;
    };
    Object.assign(crypto, { randomBytes, randomFillSync: fill, randomUUID });
  }

  #takeStreams() {
    const write = (text) => {
      if (this.output.length < MOST_OUTPUT) this.output += String(text);
      return true;
    };
    process.stdout.write = process.stderr.write = write;
    for (const name of ["log", "info", "warn", "error", "debug"]) console[name] = (...given) => void write(`${format(...given)}\n`);
    process.on("unhandledRejection", (error) => this.#noteUnhandled("rejection", error));
    process.on("uncaughtException", (error) => this.#noteUnhandled("error", error));
  }

  #noteUnhandled(what, error) {
    this.output += `unhandled ${what}: ${error instanceof Error ? error.name : format("%o", error)}\n`;
  }

  // Moves the clock on to the next timer, and runs it.
  #runTimer() {
    const [id, { at, fire }] = [...this.#timers].reduce((first, each) => (each[1].at < first[1].at ? each : first));
    this.#timers.delete(id);
    this.#now = Math.max(this.#now, at);
    try {
      fire();
    } catch (error) {
      this.#noteUnhandled("error", error);
    }
  }

  // Waits for a promise, with no real wait for a timer. The result has `value`, `error` or `isPending`.
  async settled(promise) {
    let outcome;
    Promise.resolve(promise).then((value) => (outcome = { value }), (error) => (outcome = { error }));
    for (let count = 0; ; ) {
      await turn();
      if (outcome) return outcome;
      const busy = process.getActiveResourcesInfo().filter((each) => /Req|Immediate|Process|Zlib/.test(each));
      if (busy.length) await (busy.includes("Immediate") ? turn() : new Promise((done) => later(done, 1)));
      else if (!this.#timers.size) return { isPending: true };
      else if (++count > MOST_TIMERS) throw new TooLong();
      else this.#runTimer();
    }
  }

  // Runs the timers that an input left behind, such as that of a debounced callback.
  async runTimers() {
    for (let count = 0; count < MOST_LATE_TIMERS && this.#timers.size; count++) {
      this.#runTimer();
      await turn();
    }
  }

  // The keys that have been added to the prototypes which all objects share.
  get pollution() {
    return PROTOTYPES.flatMap((each) => Object.keys(each)).join(", ");
  }

  // Returns the files that the input wrote, as the children of a node. `see` describes a text.
  files(see) {
    const { scratch } = this.#asked;
    if (!readdirSync(scratch).length) return {};
    const found = readdirSync(scratch, { recursive: true }).filter((name) => fs.lstatSync(`${scratch}/${name}`).isFile());
    const keyOf = (name) => ` fs.readFileSync(${JSON.stringify(name)}, "utf8")`;
    return Object.fromEntries(found.sort().slice(0, MOST_FILES).map((name) => [keyOf(name), see(readFileSync(`${scratch}/${name}`, "latin1"))]));
  }

  // Removes this twin's folders from a text, so that it reads the same on both sides.
  clean(text) {
    return text.replaceAll(`${this.#asked.tree}/`, "").replaceAll(this.#asked.folder, "<twin>").toWellFormed();
  }
}
