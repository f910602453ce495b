// Loads the project's modules as its test runner would, and can forget them again.
//
// Node's own loaders keep a module for good, and know no TypeScript, aliases or paths without an
// ending. Other packages are left to Node.

import { createHash } from "node:crypto";
import fs from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import path from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import vm from "node:vm";

const ENDINGS = [".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".json"];
const CODE = /\.[cm]?[jt]sx?$/;
const NEEDS_COMPILING = /\.([cm]?ts|[jt]sx)$/;
// The names that a CommonJS module is given.
const WRAPPER = ["exports", "require", "module", "__filename", "__dirname", "__importMeta"];
const { readFileSync, realpathSync, statSync } = fs;

const isFile = (file) => {
  try {
    return statSync(file, { throwIfNoEntry: false })?.isFile();
  } catch {
    return false;
  }
};

// Returns the file that a path stands for. TypeScript may call a `.ts` file `.js`.
function fileAt(place) {
  const stem = place.replace(/\.[cm]?jsx?$/, "");
  const found = [place, ...ENDINGS.map((each) => place + each), ...ENDINGS.map((each) => stem + each)].find(isFile);
  if (found) return found;
  const main = isFile(`${place}/package.json`) && JSON.parse(readFileSync(`${place}/package.json`, "utf8")).main;
  const inside = main && path.resolve(place, main);
  return (inside && inside !== place && fileAt(inside)) || ENDINGS.map((each) => `${place}/index${each}`).find(isFile);
}

// Returns what `import` sees of a CommonJS module.
function namespaceOf(exports) {
  if (exports?.__esModule || exports?.[Symbol.toStringTag] === "Module") return exports;
  const names = exports === Object(exports) ? Object.getOwnPropertyNames(exports) : [];
  const usable = names.filter((name) => !["arguments", "caller"].includes(name));
  const getters = usable.map((name) => [name, { get: () => exports[name], enumerable: true }]);
  return Object.defineProperties({}, { ...Object.fromEntries(getters), default: { value: exports, enumerable: true } });
}

export class Loader {
  #asked;
  #watchdog;
  #aliases;
  // These outlast `forget`: what each import leads to, and each file's text or compiled function.
  #resolved = new Map();
  #prepared = new Map();
  // The loaded modules of each kind, by file.
  #common = new Map();
  #native = new Map();
  #namespaces = new Map();

  constructor(asked, watchdog) {
    this.#asked = asked;
    this.#watchdog = watchdog;
    this.#aliases = asked.aliases.map(([pattern, targets]) => [new RegExp(pattern), targets]);
    for (const [name, source] of Object.entries(asked.define)) {
      if (/^[\w$]+$/.test(name)) globalThis[name] = JSON.parse(source);
    }
  }

  forget() {
    for (const each of [this.#common, this.#native, this.#namespaces]) each.clear();
  }

  // Says whether a module that an input has imported exports this value.
  exports(value) {
    const offers = (namespace) => Object.keys(namespace).some((name) => namespace[name] === value);
    return [...this.#namespaces.values()].some((each) => each === value || offers(each));
  }

  // Returns a module's exports. A relative path starts at `parent`, or at the repository's root.
  async import(specifier, parent = `${this.#asked.tree}/input.mjs`) {
    const file = this.#resolve(specifier, parent);
    if (!file) return import(isBuiltin(specifier) ? specifier : import.meta.resolve(specifier, pathToFileURL(parent)));
    if (!this.#namespaces.has(file)) {
      const isNative = typeof this.#prepare(file) === "string";
      this.#namespaces.set(file, isNative ? await this.#evaluate(file) : namespaceOf(this.#load(file)));
    }
    return this.#namespaces.get(file);
  }

  // Returns the project's file that an import names, or undefined for another package's.
  #resolve(specifier, parent) {
    const key = `${path.dirname(parent)}\0${specifier}`;
    if (!this.#resolved.has(key)) {
      const file = isBuiltin(specifier) ? undefined : this.#find(specifier.replace(/\?\w+$/, ""), parent);
      const real = file && realpathSync(file);
      const isOurs = real?.startsWith(`${this.#asked.tree}/`) && !real.includes("/node_modules/");
      this.#resolved.set(key, isOurs ? real : undefined);
    }
    return this.#resolved.get(key);
  }

  #find(specifier, parent) {
    const places = this.#aliases.flatMap(([pattern, targets]) =>
      pattern.test(specifier) ? targets.map((each) => specifier.replace(pattern, each.replace("<tree>", this.#asked.tree))) : [],
    );
    const paths = [...places, specifier].filter((each) => /^[./]/.test(each));
    for (const each of paths) {
      const file = fileAt(path.resolve(path.dirname(parent), each));
      if (file) return file;
    }
    try {
      const named = fileURLToPath(import.meta.resolve(specifier, pathToFileURL(parent)));
      return fileAt(named);
    } catch {
      return undefined;
    }
  }

  // Returns a file as the function of a CommonJS module or, if it is an ES module, as its text.
  #prepare(file) {
    if (!this.#prepared.has(file)) this.#prepared.set(file, this.#watchdog.aside(() => this.#read(file)));
    return this.#prepared.get(file);
  }

  #read(file) {
    const text = readFileSync(file, "utf8").replace(/^\uFEFF/, "").replace(/^#!/, "//");
    if (file.endsWith(".json")) return (exports, require, module) => (module.exports = JSON.parse(text));
    // A style sheet, an image or a component that needs a bundler stands for its own text.
    if (!CODE.test(file)) return (exports, require, module) => (module.exports = text);
    const asFunction = (source) => {
      try {
        return vm.compileFunction(source, WRAPPER, { filename: file, importModuleDynamically: (each) => this.#link(each, file, true) });
      } catch {
        return undefined;
      }
    };
    const isModule = file.endsWith(".mjs") || /^(import|export)\b[^(.]/m.test(text);
    const plain = !NEEDS_COMPILING.test(file) && !isModule && asFunction(text);
    if (plain || !this.#asked.compiler) return plain || asFunction(text) || text;
    // Only an ES module can wait at its top level.
    return asFunction(this.#compile(file, text.replaceAll("import.meta", "__importMeta"), "CommonJS")) ?? this.#compile(file, text, "ESNext");
  }

  // Returns the text without its types and JSX. Loading the compiler is slow, so results are kept.
  #compile(file, text, kind) {
    const name = path.basename(file).replace(/\.[cm]ts$/, ".ts").replace(/\.[cm]?js$/, ".jsx");
    const kept = `${this.#asked.compiled}/${createHash("sha256").update(`${kind} ${name} ${text}`).digest("hex")}`;
    if (isFile(kept)) return readFileSync(kept, "utf8");
    const ts = createRequire(import.meta.url)(this.#asked.compiler);
    const compilerOptions = { jsx: ts.JsxEmit.ReactJSX, ...this.#asked.options, module: ts.ModuleKind[kind], target: ts.ScriptTarget.ES2022, esModuleInterop: true };
    const { outputText } = ts.transpileModule(text, { fileName: name, compilerOptions });
    // Another worker of this side may be reading it.
    const draft = `${kept}.${path.basename(this.#asked.folder)}`;
    fs.writeFileSync(draft, outputText);
    fs.renameSync(draft, kept);
    return outputText;
  }

  #meta(file) {
    return { url: pathToFileURL(file).href, filename: file, dirname: path.dirname(file), env: { MODE: "test", DEV: true, ...process.env } };
  }

  #load(file) {
    if (!this.#common.has(file)) {
      const run = this.#prepare(file);
      const ofNode = createRequire(file);
      if (typeof run === "string") return ofNode(file);
      const module = { exports: {}, filename: file, id: file };
      const require = Object.assign((specifier) => this.#require(specifier, file, ofNode), ofNode);
      this.#common.set(file, module);
      try {
        run.call(module.exports, module.exports, require, module, file, path.dirname(file), this.#meta(file));
      } catch (error) {
        this.#common.delete(file);
        throw error;
      }
    }
    return this.#common.get(file).exports;
  }

  #require(specifier, parent, ofNode) {
    const file = this.#resolve(specifier, parent);
    if (file) return this.#load(file);
    return this.#watchdog.aside(() => {
      try {
        return ofNode(specifier);
      } catch (error) {
        // What was an `import` before it was compiled may name a package that is only for that.
        if (error.code !== "ERR_PACKAGE_PATH_NOT_EXPORTED") throw error;
        return ofNode(fileURLToPath(import.meta.resolve(specifier, pathToFileURL(parent))));
      }
    });
  }

  #moduleOf(file) {
    if (!this.#native.has(file)) {
      const options = {
        identifier: file,
        initializeImportMeta: (meta) => Object.assign(meta, this.#meta(file)),
        importModuleDynamically: (specifier) => this.#link(specifier, file, true),
      };
      this.#native.set(file, new vm.SourceTextModule(this.#prepare(file), options));
    }
    return this.#native.get(file);
  }

  async #evaluate(file) {
    const module = this.#moduleOf(file);
    if (module.status === "unlinked") await module.link((specifier, { identifier }) => this.#link(specifier, identifier, false));
    await module.evaluate();
    return module.namespace;
  }

  // Returns the module that an ES module's import stands for. With `isDynamic`, it has run.
  async #link(specifier, parent, isDynamic) {
    const file = this.#resolve(specifier, parent);
    if (file && !isDynamic && typeof this.#prepare(file) === "string") return this.#moduleOf(file);
    const namespace = await this.import(specifier, parent);
    const names = Object.keys(namespace);
    const module = new vm.SyntheticModule(names, () => names.forEach((name) => module.setExport(name, namespace[name])));
    if (module.status === "unlinked") await module.link(() => {});
    await module.evaluate();
    return module;
  }
}
