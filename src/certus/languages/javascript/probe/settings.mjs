// Writes how the project's tools find and compile modules: aliases, constants and compiler options.
// It asks TypeScript, Vitest and Jest themselves. `search/settings.py` writes the request.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";

const asked = JSON.parse(fs.readFileSync(process.argv[2], "utf8"));
// Each alias is a pattern, and the texts that may replace what it matches.
const found = { aliases: [], define: {}, options: {} };
const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
// The options that change what compiled code does.
const OF_EMITTING = ["experimentalDecorators", "useDefineForClassFields", "jsxFactory", "jsxFragmentFactory", "jsxImportSource"];

function readTypeScript(file) {
  const ts = createRequire(import.meta.url)(asked.compiler);
  const host = { ...ts.sys, readDirectory: () => [], onUnRecoverableConfigFileDiagnostic() {} };
  const { options } = ts.getParsedCommandLineOfConfigFile(file, {}, host);
  const from = options.baseUrl ?? options.pathsBasePath ?? path.dirname(file);
  for (const [name, places] of Object.entries(options.paths ?? {})) {
    const targets = places.map((each) => path.resolve(from, each).replace("*", () => "$1"));
    found.aliases.push([`^${name.split("*").map(escaped).join("(.*)")}$`, targets]);
  }
  if (options.baseUrl) found.aliases.push(["^(?=\\w)", [`${options.baseUrl}/`]]);
  // Below ES2022, a field that is only declared is left out.
  if (options.target < ts.ScriptTarget.ES2022) found.options.useDefineForClassFields ??= false;
  if (options.jsx === ts.JsxEmit.React) found.options.jsx = options.jsx;
  for (const name of OF_EMITTING) if (name in options) found.options[name] = options[name];
}

async function readVitest(folder) {
  const vitest = fs.realpathSync(createRequire(`${folder}/package.json`).resolve("vitest/package.json"));
  const vite = await import(import.meta.resolve("vite", pathToFileURL(vitest)));
  const files = fs.readdirSync(folder).filter((name) => /^vite(st)?\.config\.[cm]?[jt]s$/.test(name));
  const file = path.join(folder, files.sort().at(-1));
  const { config } = await vite.loadConfigFromFile({ command: "serve", mode: "test" }, file, folder, "silent");
  for (const aliases of [config.test?.alias ?? [], config.resolve?.alias ?? []]) {
    const listed = Array.isArray(aliases) ? aliases : Object.entries(aliases).map(([find, replacement]) => ({ find, replacement }));
    for (const { find, replacement } of listed) {
      const pattern = typeof find === "string" ? `^${escaped(find)}${find.endsWith("/") ? "" : "(?=/|$)"}` : find.source;
      // To Vite, a path that starts with a slash may start at the project's root.
      found.aliases.push([pattern, [replacement, path.join(folder, replacement)]]);
    }
  }
  for (const [name, value] of Object.entries(config.define ?? {})) {
    const source = typeof value === "string" ? value : JSON.stringify(value);
    if (/^(".*"|true|false|null|[\d.]+)$/.test(source)) found.define[name] = source;
  }
}

function readJest(folder, options) {
  const program = createRequire(`${folder}/package.json`).resolve("jest/bin/jest");
  const said = execFileSync(process.execPath, [program, ...options, "--showConfig"], { cwd: folder });
  for (const config of JSON.parse(said).configs) {
    for (const [pattern, targets] of config.moduleNameMapper ?? []) {
      // Jest replaces the whole name, and not only the part that matches.
      found.aliases.push([`^.*?(?:${pattern}).*$`, [targets].flat()]);
    }
    for (const [name, value] of Object.entries(config.globals ?? {})) found.define[name] = JSON.stringify(value);
  }
}

const readers = { vitest: readVitest, jest: readJest, typescript: readTypeScript };
for (const [tool, place, options] of asked.tools) {
  try {
    await readers[tool](path.join(asked.tree, place), options);
  } catch (error) {
    // A module that needs what could not be read fails to load, and is named as unsearched.
    console.error(error);
  }
}
fs.writeFileSync(asked.answer, JSON.stringify(found).replaceAll(asked.tree, "<tree>"));
process.exit(0);
