// Ends the worker when one input takes too much time or memory. It is a thread of its own, since
// nothing on the main thread can interrupt a loop or a regular expression.

import { isMainThread, Worker, workerData } from "node:worker_threads";

// Processor time for one input, times the batch's patience. It is short, since a search runs very
// many inputs.
const CPU_MILLISECONDS = 250;
// Time by the clock that an input gets on top of that, after which it counts as blocked.
const WAITING_MILLISECONDS = 1000;
// On a busy machine a call may get only one part in so many of the time that passes.
const CROWDED = 8;
// The size of the whole process at which an input counts as allocating without end.
const MOST_BYTES = 430 * 2 ** 20;
const LOOK_EVERY_MILLISECONDS = 20;
// The places in the shared array: a number for each input, and its patience, which is 0 at rest.
const [SERIAL, PATIENCE] = [0, 1];

export class Watchdog {
  #shared = new Int32Array(new SharedArrayBuffer(8));

  constructor() {
    new Worker(new URL(import.meta.url), { workerData: this.#shared, execArgv: [], trackUnmanagedFds: false }).unref();
  }

  watch(patience) {
    Atomics.add(this.#shared, SERIAL, 1);
    Atomics.store(this.#shared, PATIENCE, patience);
  }

  rest() {
    this.watch(0);
  }

  // Does work that is not the input's, such as compiling a module, with no limit.
  aside(work) {
    const patience = Atomics.load(this.#shared, PATIENCE);
    this.rest();
    try {
      return work();
    } finally {
      this.watch(patience);
    }
  }
}

function keepWatch(shared) {
  const never = new Int32Array(new SharedArrayBuffer(4));
  const spent = () => Object.values(process.cpuUsage()).reduce((a, b) => a + b) / 1000;
  let since = {};
  for (;;) {
    Atomics.wait(never, 0, 0, LOOK_EVERY_MILLISECONDS);
    const [serial, patience] = [SERIAL, PATIENCE].map((at) => Atomics.load(shared, at));
    if (serial !== since.serial) since = { serial, cpu: spent(), clock: performance.now() };
    const allowed = CPU_MILLISECONDS * patience;
    const isBlocked = performance.now() - since.clock > WAITING_MILLISECONDS + CROWDED * allowed;
    const isOver = patience && (isBlocked || spent() - since.cpu > allowed || process.memoryUsage.rss() > MOST_BYTES);
    if (isOver && Atomics.load(shared, SERIAL) === serial) {
      // The host blames the input that has no answer, so the main thread need not agree.
      process.kill(process.pid, "SIGALRM");
    }
  }
}

if (!isMainThread) keepWatch(workerData);
