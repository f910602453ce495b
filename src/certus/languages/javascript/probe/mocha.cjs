// A reporter for Mocha that writes its results in the JSON format of Jest and Vitest.
"use strict";

const { writeFileSync } = require("node:fs");

module.exports = function Reporter(runner) {
  const files = new Map();
  const cases = new Map();
  const fileOf = (runnable) => {
    const name = runnable.file ?? runnable.parent?.file ?? runnable.ctx?.currentTest?.file ?? "";
    if (!files.has(name)) files.set(name, { name, message: "", assertionResults: [] });
    return files.get(name);
  };
  const note = (test, status, error) => {
    if (!cases.has(test)) {
      cases.set(test, { ancestorTitles: test.titlePath().slice(0, -1), title: test.title });
      fileOf(test).assertionResults.push(cases.get(test));
    }
    // A test that has failed stays failed, though it may call `done` afterwards.
    if (cases.get(test).status === "failed") return;
    const failureMessages = error ? [String(error.stack ?? error)] : [];
    Object.assign(cases.get(test), { status, failureMessages, invocations: test.currentRetry() + 1 });
  };
  const running = (test) => process.__certus?.running(test ? `${test.file} ${test.titlePath().filter(Boolean).join(" ")}` : "");

  runner.on("test", running);
  runner.on("suite", () => running());
  runner.on("suite end", () => running());
  runner.on("pass", (test) => note(test, "passed"));
  runner.on("pending", (test) => note(test, "skipped"));
  runner.on("fail", (runnable, error) => {
    const test = runnable.type === "test" ? runnable : runnable.ctx?.currentTest;
    if (test?.file) note(test, "failed", error);
    else fileOf(runnable).message = String(error?.stack ?? error);
  });
  runner.on("end", () => writeFileSync(process.env.CERTUS_REPORT, JSON.stringify({ testResults: [...files.values()] })));
};
