// Writes what node:test reports in the form that Jest and Vitest use.

export default async function* report(events) {
  const files = new Map();
  const titles = [];
  const fileOf = (name) => {
    if (!files.has(name)) files.set(name, { name, message: "", stderr: "", assertionResults: [] });
    return files.get(name);
  };
  for await (const { type, data } of events) {
    if (type === "test:stderr") {
      fileOf(data.file).stderr = (fileOf(data.file).stderr + data.message).slice(-8000);
    } else if (type === "test:start") {
      titles.splice(data.nesting, Infinity, data.name);
    } else if ((type === "test:pass" || type === "test:fail") && data.file) {
      const file = fileOf(data.file);
      const error = data.details.error?.cause ?? data.details.error;
      const said = String(error?.stack ?? error);
      // A file stands for itself where it has no test, or ends badly outside one.
      if (data.nesting === 0 && /\.[cm]?[jt]sx?$/.test(data.name) && data.file.endsWith(data.name.replace(/^\.\//, ""))) {
        if (type === "test:fail") file.message = file.stderr.match(/^\w*Error\b[^]*/m)?.[0] ?? said;
      } else if (data.details.type === "suite") {
        const isOwn = type === "test:fail" && data.details.error?.failureType !== "subtestsFailed";
        if (isOwn) file.message = said;
      } else {
        const isOff = data.skip !== undefined || data.todo !== undefined;
        file.assertionResults.push({
          ancestorTitles: titles.slice(0, data.nesting),
          title: data.name,
          status: isOff ? "skipped" : type === "test:pass" ? "passed" : "failed",
          failureMessages: type === "test:fail" ? [said] : [],
        });
      }
    }
  }
  yield JSON.stringify({ testResults: [...files.values()] });
}
