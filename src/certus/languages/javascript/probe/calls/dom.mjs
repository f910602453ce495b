// Gives inputs a document, from the project's own jsdom or happy-dom.

import { createRequire } from "node:module";

const URL_OF_THE_PAGE = "http://localhost/";
// Node has these too, but the document accepts only its own.
const REPLACED = ["Event", "EventTarget", "CustomEvent", "navigator", "localStorage", "sessionStorage", "FormData"];

export class Dom {
  #window;

  constructor(asked) {
    const library = createRequire(`${asked.tree}/${asked.root}/package.json`);
    if (asked.dom === "happy-dom") {
      this.#window = new (library("happy-dom").Window)({ url: URL_OF_THE_PAGE });
    } else {
      // Jest's environment brings jsdom with it.
      const beside = asked.dom === "jsdom" ? library : createRequire(library.resolve(asked.dom));
      this.#window = new (beside("jsdom").JSDOM)("<!doctype html>", { url: URL_OF_THE_PAGE }).window;
    }
    const names = [];
    for (let each = this.#window; each && each !== Object.prototype; each = Object.getPrototypeOf(each)) {
      names.push(...Object.getOwnPropertyNames(each));
    }
    for (const name of names.filter((each) => REPLACED.includes(each) || !(each in globalThis))) {
      const get = () => {
        const value = this.#window[name];
        return typeof value === "function" && /^[a-z]/.test(name) ? value.bind(this.#window) : value;
      };
      Object.defineProperty(globalThis, name, { get, set: (value) => (this.#window[name] = value), configurable: true });
    }
  }

  get html() {
    return this.#window.document.body.innerHTML;
  }

  reset() {
    this.#window.document.head.innerHTML = this.#window.document.body.innerHTML = "";
    this.#window.localStorage.clear();
  }
}
