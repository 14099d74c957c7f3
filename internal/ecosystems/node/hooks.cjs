// Makes jest and vitest write their own JSON report as well, and turns it into a session's JUnit file.
// This runs at the start of every Node, so it does nothing for other programs, and parses under Node 8.
"use strict";
const program = /\/(?:\.bin|jest(?:-cli)?\/bin|vitest)\/(jest|vitest)(?:\.m?js)?$/.exec(process.argv[1] || "");
if (program && process.env.SAG_SESSIONS) watch(program[1], process.env.SAG_SESSIONS);

function watch(runner, folder) {
  const fs = require("fs");
  const given = process.argv.slice(), directory = process.cwd();
  const session = `${folder}/${Date.now() / 1000}-${process.pid}.${runner}`, json = `${folder}/../${process.pid}.json`;
  const added = options(runner, given.slice(2), json);
  // What tests start is not counted.
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || "").replace(`--require=${__filename}`, "").trim();
  if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
  delete process.env.SAG_SESSIONS;
  if (!added) return;
  process.argv.splice(given.includes("--") ? given.indexOf("--") : given.length, 0, ...added);
  // jest has read its arguments by then, and may run tests in this process.
  if (runner === "jest") setImmediate(() => (process.argv = given));
  process.on("exit", (status) => {
    try {
      fs.writeFileSync(session + ".xml", junit(JSON.parse(fs.readFileSync(json, "utf8")), directory));
      fs.writeFileSync(session + ".about", `${directory}\n${status || process.exitCode || 0}`);
    } catch (_) {
      // Without a report the console is read.
    }
  });
}

// options returns what asks for the report, or nothing where that would displace one of the project's own.
function options(runner, args, json) {
  const has = (pattern) => args.some((arg) => pattern.test(arg));
  if (has(/^--(?:json|output-?file|list-?tests|show-?config|merge-?reports)/i)) return null;
  if (runner === "jest") return ["--json", "--outputFile=" + json];
  if (has(/^(?:bench|list|init)$/)) return null;
  const fs = require("fs");
  const configs = fs.readdirSync(".").filter((name) => /^vite(?:st)?\..*[jt]s$/.test(name)).concat(args.map((arg) => arg.replace(/^--config=/, "")));
  const own = configs.some((name) => /\.[cm]?[jt]s$/.test(name) && fs.existsSync(name) && fs.statSync(name).isFile() &&
    (has(/^--reporter/) ? /outputFile/ : /outputFile|\breporters\b/).test(fs.readFileSync(name, "utf8")));
  if (own || has(/^(?:--reporters?=)?json$/)) return null;
  return (has(/^--reporter/) ? [] : ["--reporter=default"]).concat("--reporter=json", "--outputFile.json=" + json);
}

function junit(report, directory) {
  const quoted = (text) => '"' + text.replace(/\x1b\[[0-9;]*m/g, "").replace(/[&<"\n]/g, (c) => `&#${c.charCodeAt(0)};`) + '"';
  const testcase = (group, name, ms, kind, message) => `<testcase classname=${quoted(group)} name=${quoted(name)} time="${(ms || 0) / 1000}">` +
    (kind ? `<${kind} message=${quoted((message || "").trim().slice(0, 500))}/>` : "") + "</testcase>\n";
  let text = "";
  for (const file of report.testResults) {
    const group = require("path").relative(directory, file.name);
    for (const test of file.assertionResults) {
      const kind = test.status === "passed" ? "" : test.status === "failed" ? "failure" : "skipped";
      const name = (test.ancestorTitles || []).filter(Boolean).concat(test.title).join(" > ");
      text += testcase(group, name, test.duration, kind, (test.failureMessages || [])[0]);
    }
    if (file.status === "failed" && !file.assertionResults.some((test) => test.status === "failed")) {
      text += testcase(group, "", 0, "error", file.message);
    }
  }
  return `<testsuite>\n${text}</testsuite>\n`;
}
