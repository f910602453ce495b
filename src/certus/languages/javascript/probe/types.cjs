// Describes the types of what some modules export, with TypeScript's own compiler. It runs none of
// the project's code. `types/compiler.py` writes the request, and `types/model.py` reads the answer.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

// Types are followed this deep, and this many in all. Any further one is known only by its text.
const MOST_DEPTH = 8;
const MOST_TYPES = 6000;
// A union of more types than this is known only by its text.
const MOST_CHOICES = 200;
const asked = JSON.parse(fs.readFileSync(process.argv[2], "utf8"));
const ts = require(asked.compiler);
const { SymbolFlags, TypeFlags, TypeFormatFlags } = ts;
const SIMPLE = { String: "string", Number: "number", BigInt: "bigint", Null: "null", Undefined: "undefined", Void: "undefined", Never: "never", Unknown: "unknown", Any: "any", ESSymbolLike: "symbol" };

function optionsFor(file) {
  const found = ts.findConfigFile(path.dirname(file), ts.sys.fileExists);
  const host = { ...ts.sys, readDirectory: () => [], onUnRecoverableConfigFileDiagnostic() {} };
  const own = found?.startsWith(asked.tree) && ts.getParsedCommandLineOfConfigFile(found, {}, host)?.options;
  const usual = { target: ts.ScriptTarget.ESNext, module: ts.ModuleKind.CommonJS, esModuleInterop: true };
  // Without strictness, every type would admit null.
  return { ...(own || usual), allowJs: true, noEmit: true, skipLibCheck: true, strictNullChecks: true, types: [], composite: false };
}

const files = Object.entries(asked.files).map(([name, declared]) => [name, path.join(asked.tree, declared)]);
const program = ts.createProgram(files.map(([, file]) => file), optionsFor(files[0][1]));
const checker = program.getTypeChecker();
const table = [];
const numbers = new Map();
// Types are described breadth first, so that the limits cut off the remotest.
const waiting = [];

const cleaned = (text) => text.replace(/import\("[^"]*"[^)]*\)\./g, "").replaceAll(`${asked.tree}/`, "");
const textOf = (type, flags = 0) => cleaned(checker.typeToString(type, undefined, TypeFormatFlags.NoTruncation | flags));
const typeOf = (symbol) => checker.getTypeOfSymbolAtLocation(symbol, symbol.valueDeclaration ?? program.getSourceFiles()[0]);

function numberOf(type, depth) {
  if (!numbers.has(type)) {
    numbers.set(type, table.push(null) - 1);
    waiting.push([type, depth]);
  }
  return numbers.get(type);
}

function isPublic(member) {
  const flags = member.valueDeclaration ? ts.getCombinedModifierFlags(member.valueDeclaration) : 0;
  return !(flags & ts.ModifierFlags.NonPublicAccessibilityModifier) && !/^(#|__[#@]|prototype$)/.test(member.name);
}

function signatureOf(signature, inner) {
  const declared = signature.parameters.map((each) => each.valueDeclaration);
  const isRest = (each) => Boolean(each?.dotDotDotToken);
  const isOptional = (each) => each && (each.questionToken || each.initializer || isRest(each) || ts.getJSDocParameterTags(each).some((tag) => tag.isBracketed));
  return {
    parameters: signature.parameters.map((each) => inner(typeOf(each))),
    required: declared.findLastIndex((each) => !isOptional(each)) + 1,
    has_rest: isRest(declared.at(-1)),
    result: inner(signature.getReturnType()),
  };
}

function describeObject(type, inner) {
  const isDeclared = type.symbol?.flags & (SymbolFlags.Class | SymbolFlags.Interface);
  const home = type.symbol?.declarations?.[0]?.getSourceFile();
  const given = type.objectFlags & ts.ObjectFlags.Reference ? checker.getTypeArguments(type) : [];
  if (checker.isTupleType(type)) {
    return type.target.hasRestElement || type.target.minLength < given.length ? undefined : { kind: "tuple", items: given.map(inner) };
  }
  if (checker.isArrayType(type)) return { kind: "array", items: [inner(given[0])] };
  if (isDeclared && home && program.isSourceFileDefaultLibrary(home)) return { kind: "builtin", text: type.symbol.name, items: given.map(inner) };
  if (isDeclared && home?.fileName.includes("/node_modules/")) return undefined;
  const members = checker.getPropertiesOfType(type).filter(isPublic);
  const index = type.getStringIndexType() ?? type.getNumberIndexType();
  return {
    kind: "object",
    text: type.symbol?.flags & SymbolFlags.Class && !type.getConstructSignatures().length ? type.symbol.name : "",
    members: Object.fromEntries(members.map((each) => [each.name, inner(typeOf(each))])),
    optional: members.filter((each) => each.flags & SymbolFlags.Optional).map((each) => each.name),
    items: index ? [inner(index)] : [],
    calls: type.getCallSignatures().map((each) => signatureOf(each, inner)),
    constructs: type.getConstructSignatures().map((each) => signatureOf(each, inner)),
  };
}

// Returns the description of a type, or undefined if it has none but its text.
function describe(type, inner) {
  const simple = Object.keys(SIMPLE).find((name) => type.flags & TypeFlags[name]);
  if (simple) return { kind: SIMPLE[simple] };
  if (type.flags & TypeFlags.BooleanLiteral) return { kind: "literal", text: type.intrinsicName };
  if (type.isStringLiteral() || type.isNumberLiteral()) return { kind: "literal", text: JSON.stringify(type.value) };
  if (type.isUnion()) return type.types.length > MOST_CHOICES ? undefined : { kind: "union", items: type.types.map(inner) };
  if (type.flags & TypeFlags.NonPrimitive) return { kind: "builtin", text: "object" };
  if (type.flags & TypeFlags.Instantiable) {
    const bound = checker.getBaseConstraintOfType(type);
    if (bound && bound !== type) return { kind: "union", items: [inner(bound)] };
    return type.isTypeParameter() ? { kind: "unknown" } : undefined;
  }
  if (type.isIntersection() && !type.types.every((each) => each.flags & TypeFlags.Object)) return undefined;
  return type.flags & (TypeFlags.Object | TypeFlags.Intersection) ? describeObject(type, inner) : undefined;
}

// Returns a type as a person would read it, with the members of a class or an interface.
function spelt(type) {
  const isNamed = type.isClassOrInterface() || type.symbol?.flags & SymbolFlags.Enum;
  const calls = type.getCallSignatures().map((each) => cleaned(checker.signatureToString(each, undefined, TypeFormatFlags.NoTruncation)));
  if (!isNamed) return calls.join("; ") || textOf(type, TypeFormatFlags.InTypeAlias);
  const members = checker.getPropertiesOfType(type).filter(isPublic);
  const optional = (each) => (each.flags & SymbolFlags.Optional ? "?" : "");
  return `{ ${[...calls, ...members.map((each) => `${each.name}${optional(each)}: ${textOf(typeOf(each))}`)].join("; ")} }`;
}

// Returns the declarations of one export, by name. Each member of a class is one by itself.
function declarationsOf(name, exported) {
  const symbol = exported.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
  const isValue = Boolean(symbol.flags & SymbolFlags.Value);
  const type = isValue ? typeOf(symbol) : checker.getDeclaredTypeOfSymbol(symbol);
  const declared = (each, text = spelt(each)) => ({ type: numberOf(each, 0), text, is_value: isValue });
  if (!(symbol.flags & SymbolFlags.Class)) return [[name, declared(type)]];
  const made = type.getConstructSignatures().map((each) => `new ${cleaned(checker.signatureToString(each))}`);
  const members = [type, checker.getDeclaredTypeOfSymbol(symbol)].flatMap((each) => checker.getPropertiesOfType(each).filter(isPublic));
  return [[name, declared(type, made.join("; "))], ...members.map((each) => [`${name}.${each.name}`, declared(typeOf(each))])];
}

const modules = {};
for (const [name, file] of files) {
  const source = program.getSourceFile(file);
  const module = source && (checker.getSymbolAtLocation(source) ?? source.symbol);
  if (!module) continue;
  const whole = module.exports?.get("export=");
  const exported = [...checker.getExportsOfModule(module).map((each) => [each.name, each]), ...(whole ? [["default", whole]] : [])];
  modules[name] = Object.fromEntries(exported.flatMap(([own, symbol]) => declarationsOf(own, symbol)));
}
for (const [type, depth] of waiting) {
  const isNear = depth < MOST_DEPTH && table.length < MOST_TYPES;
  const isLeaf = !(type.flags & (TypeFlags.StructuredOrInstantiable));
  const found = (isNear || isLeaf) && describe(type, (each) => numberOf(each, depth + 1));
  table[numbers.get(type)] = found || { kind: "opaque", text: cleaned(checker.typeToString(type)) };
}
fs.writeFileSync(asked.answer, JSON.stringify({ table, modules }));
