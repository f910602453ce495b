// Turns a value into a tree that reads the same on both sides when the values are alike.
// `core/evidence/calls.py` describes the tree.

import { createHash } from "node:crypto";
import { types } from "node:util";

import { errorName, TooLong } from "./errors.mjs";

const CUT = "…";
// Composite values described for one result. With the next three, it bounds the size of a reply.
const MOST_NODES = 200;
// Levels of nesting that are described.
const MOST_DEPTH = 6;
// Items taken from a container or an iterator, which may be endless.
const MOST_ITEMS = 100;
// Characters kept of a text. A longer one also gets a hash, so a later difference still shows.
const MOST_TEXT = 600;
// The length of a result past which an input counts as hung, since whether it is ready in time
// depends on the machine.
const MOST_SIZE = 50_000;
// Methods that are taken to only read. They show state that is held in private fields.
const READS = /^(to[A-Z]\w*|(get|is|has)[A-Z]\w*|valueOf|size|count|peek|keys|values|entries|opts)$/;
// Fewer functions than this are more likely a set of handlers, in which each one matters.
const LEAST_OF_A_NAMESPACE = 8;
const { stringify } = JSON;
const { getPrototypeOf, getOwnPropertyDescriptor, keys } = Object;

export class TooLarge extends Error {}
class NotPlain extends Error {}
const NOT_PLAIN = new NotPlain();

const isObject = (value) => (typeof value === "object" && value !== null) || typeof value === "function";
const isArray = (value) => Array.isArray(value) && getPrototypeOf(value) === Array.prototype;
const access = (key) => (/^[A-Za-z_$][\w$]*$/.test(key) ? `{}.${key}` : `{}[${stringify(key)}]`);

// Returns how an object that is no instance of a class is labelled, or undefined for any other.
function recordLabel(value) {
  const parent = getPrototypeOf(value);
  if (parent === Object.prototype) return "object";
  // An empty object between it and null is a common way to make such objects quickly.
  const isBare = !parent || (!getPrototypeOf(parent) && !Reflect.ownKeys(parent).length);
  return isBare && typeof value === "object" ? "object with no prototype" : undefined;
}

// Says whether an object gathers a library's functions, as a default export often does.
function isMostlyFunctions(value) {
  const functions = keys(value).filter((key) => typeof getOwnPropertyDescriptor(value, key).value === "function");
  return functions.length >= Math.max(LEAST_OF_A_NAMESPACE, keys(value).length / 2);
}

function primitive(value) {
  if (typeof value === "string") return stringify(value);
  return typeof value === "bigint" ? `${value}n` : Object.is(value, -0) ? "-0" : String(value);
}

// Writes arrays and object literals as text. Throws `NOT_PLAIN` if they hold anything else.
function plain(value, depth, room) {
  if (--room.left < 0) throw new TooLarge();
  if (!isObject(value)) return primitive(value);
  if (!depth || types.isProxy(value)) throw NOT_PLAIN;
  if (isArray(value)) {
    if (value.length > MOST_SIZE) throw new TooLarge();
    if (keys(value).length !== value.length) throw NOT_PLAIN;
    return `[${value.map((each) => plain(each, depth - 1, room)).join(", ")}]`;
  }
  if (getPrototypeOf(value) !== Object.prototype || Symbol.iterator in value) throw NOT_PLAIN;
  const pairs = keys(value).map((key) => {
    const { get, value: own } = getOwnPropertyDescriptor(value, key);
    if (get) throw NOT_PLAIN;
    return `${stringify(key)}: ${plain(own, depth - 1, room)}`;
  });
  return `{${pairs.join(", ")}}`;
}

// Returns the descriptors of the public members that an object has or inherits, by name.
function membersOf(value) {
  const found = new Map();
  const isShared = (each) => !each || each === Object.prototype || each === Function.prototype;
  for (let each = value; !isShared(each); each = getPrototypeOf(each)) {
    // The members of Map, Array and the like are not the project's.
    if (each !== value && globalThis[each.constructor?.name]?.prototype === each) break;
    for (const name of Object.getOwnPropertyNames(each).slice(0, MOST_ITEMS)) {
      if (!found.has(name) && !/^(_|constructor$|\d)/.test(name)) found.set(name, getOwnPropertyDescriptor(each, name));
    }
  }
  return found;
}

// Returns what an input can do with a value: its methods, each with the count of its parameters.
// The method with no name is the value itself. Returns undefined if it can do nothing.
export function operationsOf(value) {
  if (!isObject(value) || types.isProxy(value) || types.isTypedArray(value)) return undefined;
  const methods = [...membersOf(value)].filter(([name, each]) => typeof each.value === "function" && /^[\w$]+$/.test(name));
  const counts = methods.map(([name, each]) => [name, Number(each.value.length) || 0]);
  if (typeof value === "function") counts.push(["", Number(value.length) || 0]);
  return counts.length ? Object.fromEntries(counts) : undefined;
}

// Builds the trees of what one input returned, threw and left behind.
export class Observer {
  // The input's result, after any promise has given it.
  result;
  // The first error met while awaiting the result or running it to its end, as `{ error }`.
  failure;
  #world;
  #isExported;
  #left = MOST_NODES;
  #above = new Set();

  constructor(world, isExported) {
    this.#world = world;
    this.#isExported = isExported;
  }

  // Returns text without this twin's paths and line numbers, cut if it is long.
  text(text) {
    const own = this.#world.clean(text).replace(/(\.[cm]?[jt]sx?):\d+:\d+/g, "$1");
    if (own.length <= MOST_TEXT) return own;
    return `${own.slice(0, MOST_TEXT).toWellFormed()}… (${createHash("sha256").update(own).digest("hex").slice(0, 12)})`;
  }

  // Returns the tree of a result. A promise is awaited, and an iterator is run.
  async top(value) {
    this.#left = MOST_NODES;
    this.result = value;
    if (typeof value === "string" && value.length > MOST_SIZE * 10) throw new TooLarge();
    if (!isObject(value)) return this.see(value, 0);
    if (types.isPromise(value)) {
      const outcome = await this.#world.settled(value);
      const given = outcome.isPending ? "never settles" : "error" in outcome ? this.#ended(outcome.error) : await this.top(outcome.value);
      return ["a promise", "all", { " (await {})": given }];
    }
    if (types.isGeneratorObject(value) && Symbol.asyncIterator in value) return this.#gathered(value);
    // Key by key, so that noise in one entry does not hide the others.
    return recordLabel(value) && keys(value).length <= 30 ? this.#guarded(() => this.#composite(value, 0)) : this.see(value, 0);
  }

  // Returns the tree of a variable, which gets a smaller allowance than the result.
  held(value) {
    this.#left = MOST_NODES / 3;
    const { failure } = this;
    const node = this.see(value, 0);
    this.failure = failure;
    return node;
  }

  // Returns the tree of any value, or `CUT` once it is too deep or the allowance is spent.
  see(value, depth) {
    try {
      return this.text(plain(value, 12, { left: MOST_SIZE }));
    } catch (error) {
      if (error !== NOT_PLAIN) throw error;
    }
    if (this.#above.has(value)) return "a cycle";
    if (typeof value === "function") return "a function";
    if (this.#left-- <= 0 || depth > MOST_DEPTH) return CUT;
    this.#above.add(value);
    const node = this.#guarded(() => this.#composite(value, depth));
    this.#above.delete(value);
    return node;
  }

  // Returns the tree of a thrown value: its class, message and simple public properties.
  raised(error, wasThrown) {
    if (!(error instanceof Error)) return ["raises a value", "all", { " {}": this.see(error, 1) }];
    const children = { "~{}.message": this.text(stringify(String(error.message))), " {}.name": this.see(error.name, 1) };
    for (const name of keys(error).filter((each) => !/^(_|(stack|message|name)$)/.test(each))) {
      const weight = name === "code" || typeof error[name] === "number" ? " " : "~";
      children[weight + access(name)] = this.see(error[name], MOST_DEPTH);
    }
    return [`${wasThrown ? "raises " : ""}${errorName(error)}`, "common", children];
  }

  #ended(error) {
    this.failure ??= { error };
    return this.raised(error, true);
  }

  #guarded(describe) {
    try {
      return describe();
    } catch (error) {
      if (error instanceof TooLarge || error instanceof TooLong) throw error;
      return `raises ${errorName(error)}`;
    }
  }

  #composite(value, depth) {
    const look = (read) => this.#guarded(() => this.see(read(), depth + 1));
    if (types.isPromise(value)) return "a promise";
    if (value instanceof Error) return this.raised(value, false);
    if (types.isDate(value)) return `Date(${value.getTime()})`;
    if (types.isRegExp(value)) return this.text(`RegExp(${value}, ${value.lastIndex})`);
    if (types.isAnyArrayBuffer(value)) return this.text(`ArrayBuffer(${new Uint8Array(value)})`);
    if (types.isTypedArray(value)) return this.text(`${value.constructor.name}(${Array.from(value, primitive)})`);
    if (types.isBoxedPrimitive(value)) return `Object(${primitive(value.valueOf())})`;
    if (value instanceof URL || value instanceof URLSearchParams) return this.text(`${value.constructor.name}(${value})`);
    if (typeof value.outerHTML === "string") return this.text(`Element(${value.outerHTML})`);
    if (typeof value.next === "function" && Symbol.iterator in value) return this.#drained(value, depth);
    const label = recordLabel(value);
    // One more member of an exported namespace is a new name, and no change of behaviour.
    if (label && isMostlyFunctions(value) && this.#isExported(value)) {
      return [label, "base's", Object.fromEntries(keys(value).map((key) => [` ${access(key)}`, look(() => value[key])]))];
    }
    if (label || isArray(value)) {
      const children = { " Object.keys({})": look(() => keys(value)) };
      for (const key of keys(value).slice(0, MOST_ITEMS)) children[` ${access(key)}`] = look(() => value[key]);
      return [label ?? `array of ${value.length}`, "common", children];
    }
    return this.#instance(value, depth, look);
  }

  // Returns the tree of an instance of a class, from what its public members show.
  #instance(value, depth, look) {
    const children = {};
    const isNear = depth <= 1;
    if (Symbol.iterator in value) children[" [...{}]"] = look(() => this.#firstItems(value));
    for (const [name, member] of [...membersOf(value)].sort(([a], [b]) => (a < b ? -1 : 1))) {
      const isMethod = typeof member.value === "function";
      if (!isMethod && (isNear || !member.get)) children[` ${access(name)}`] = look(() => value[name]);
      else if (isMethod && !depth && READS.test(name) && !member.value.length) {
        children[` ${access(name)}()`] = look(() => {
          const given = value[name]();
          if (types.isPromise(given)) given.catch(() => {});
          return given;
        });
      }
    }
    return [String(value.constructor?.name || "an instance"), isNear ? "base's" : "common", children];
  }

  #firstItems(iterable, items = []) {
    for (const each of iterable) if (items.push(each) >= MOST_ITEMS) break;
    return items;
  }

  // Returns the tree of an iterator's first items, and of how it ended.
  #drained(iterator, depth) {
    const items = [];
    let end = "ends";
    try {
      this.#firstItems(iterator, items);
    } catch (error) {
      end = this.#ended(error);
    }
    return ["an iterator", "all", { " [...{}]": this.see(items, depth), " Array.from({})": end }];
  }

  async #gathered(iterator) {
    const items = [];
    const outcome = await this.#world.settled(
      (async () => {
        for await (const each of iterator) if (items.push(each) >= MOST_ITEMS) break;
      })(),
    );
    const end = "error" in outcome ? this.#ended(outcome.error) : outcome.isPending ? "never settles" : "ends";
    return ["an async iterator", "all", { " (await gathered({}))": this.see(items, 0), " await gathered({})": end }];
  }
}
