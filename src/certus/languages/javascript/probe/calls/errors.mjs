// Works out who is responsible for a thrown value: the product, by design or not, or the input.

// The file name of an input in stack traces.
export const INPUT = "<input>";

// The input imports what this side lacks.
export class Missing extends Error {}
// The input has used up its steps.
export class TooLong extends Error {}
// Takes the place of `process.exit`.
export class Exit extends Error {
  constructor(code = 0) {
    super(`with code ${code}`);
    this.name = "Exit";
    this.code = code;
  }
}

const OF_THE_ENGINE = [TypeError, RangeError, ReferenceError, SyntaxError, URIError];
// The errors of those classes that some code made on purpose. The engine's own, and Node's, are
// made without going through the global names.
const deliberate = new WeakSet();
const noted = (error) => (deliberate.add(error), error);
for (const kind of OF_THE_ENGINE) {
  const watched = new Proxy(kind, {
    apply: (target, self, given) => noted(target(...given)),
    construct: (target, given, heir) => noted(Reflect.construct(target, given, heir)),
  });
  globalThis[kind.name] = kind.prototype.constructor = watched;
}

// Returns the lines of an error's stack that name a file.
function framesOf(error) {
  const stack = error instanceof Error && typeof error.stack === "string" ? error.stack : "";
  return stack.split("\n").filter((line) => /^\s+at .*:\d+:\d+\)?$/.test(line) && !line.includes("errors.mjs"));
}

// Returns how a call that threw is reported: "raised" on purpose, "crashed" by accident, or
// "missing" if the input asked for something that this side lacks.
export function ending(error) {
  const isOfTheSystem = error instanceof Error && ("syscall" in error || error.code === "ERR_ACCESS_DENIED");
  const isAccident = isOfTheSystem || (OF_THE_ENGINE.some((kind) => error instanceof kind) && !deliberate.has(error));
  if (!isAccident) return "raised";
  const frames = framesOf(error);
  if (!frames[0]?.includes(INPUT)) return "crashed";
  return /is not (a function|a constructor|defined)/.test(error.message) ? "missing" : "raised";
}

// Says whether an error came from the input's own code, with none of the project's under way.
export function isTheInputsOwn(error, tree) {
  const frames = framesOf(error);
  return Boolean(frames[0]?.includes(INPUT)) && !frames.some((line) => line.includes(tree));
}

// Returns the name of a thrown value's class. The protocol has its own names for two errors.
export function errorName(error) {
  if (!(error instanceof Error)) return "a value";
  if (/^Maximum call stack size/.test(error.message)) return "RecursionError";
  if (/^(Invalid string length|Array buffer allocation failed)/.test(error.message)) return "MemoryError";
  return String(error.constructor?.name || error.name);
}
