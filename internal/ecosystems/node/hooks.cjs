// Makes the test runners of Node write a session's events, without touching their options or reporters.
// This runs at the start of every Node, so it does little for other programs, and parses under Node 6.
"use strict";
const fs = require("fs"), path = require("path"), Module = require("module");
// A test may replace any of these, or the clock.
const { openSync, writeSync } = fs, { stringify } = JSON;
const script = process.argv[1] || "", directory = process.cwd(), folder = path.resolve(__dirname, "../..");
const session = { file: null, runner: "", atExit: null };

function write(runner, event) {
  try {
    if (session.file === null) {
      // Turborepo passes NODE_OPTIONS on and not SAG_SESSIONS, so the folder is found from here.
      session.file = openSync(`${folder}/run/sessions/${Date.now() / 1000}-${process.pid}.${runner}.jsonl`, "a");
      session.runner = runner;
      writeSync(session.file, stringify({ event: "start", dir: directory }) + "\n");
      onExit();
    }
    if (event) writeSync(session.file, stringify(event) + "\n");
  } catch (_) {
    // The session is then seen to be cut off.
  }
}

// onExit writes the status after the runner's own listeners, which may still change it.
function onExit() {
  const emit = process.emit;
  process.emit = function (name, status) {
    if (name !== "exit" || !process._exiting) return emit.apply(this, arguments);
    const reallyExit = process.reallyExit;
    process.reallyExit = (code) => (exited(code), reallyExit.call(process, code));
    try {
      return emit.apply(this, arguments);
    } finally {
      exited(process.exitCode === undefined ? status : process.exitCode);
    }
  };
}

function exited(status) {
  const last = session.atExit;
  session.atExit = null;
  if (last) guarded(last)(Number(status) || 0);
  write("", { event: "exit", exit: Number(status) || 0 });
}

// guarded keeps a fault of a hook, as under a runner that has changed, from reaching the tests.
const guarded = (observe) => function () {
  try {
    observe.apply(this, arguments);
  } catch (error) {
    write(session.runner, { event: "fault", message: String(error) });
  }
};

// before has observe called before each call of a method.
function before(object, name, observe) {
  const method = object[name], safe = guarded(observe);
  if (typeof method !== "function") return;
  object[name] = function () {
    safe.apply(this, arguments);
    return method.apply(this, arguments);
  };
}

// claim makes this process the runner's, and takes the hooks out of its environment: what its tests start is not counted.
// It reports false if the process is another runner's.
function claim(runner) {
  if (claim.by) return claim.by === runner;
  claim.by = runner;
  write(runner);
  const options = (process.env.NODE_OPTIONS || "").replace(`--require=${__filename}`, "").trim();
  if (options) process.env.NODE_OPTIONS = options;
  else delete process.env.NODE_OPTIONS;
  process.env.SAG_SESSIONS = "";
  return true;
}

const plain = (text) => String(text || "").replace(/\x1b\[[0-9;]*m/g, "").trim();

// report writes one outcome. Its line is the one at which the error passed through the file, or else the runner's.
function report(file, titles, status, error, more) {
  file = file ? path.resolve(directory, file) : "";
  const stack = plain(error && (error.stack || error)), mark = path.basename(file) + ":", at = file ? stack.indexOf(mark) : -1;
  const message = plain(error && (error.message || (typeof error === "object" ? require("util").inspect(error) : error)));
  const outcome = Object.assign({
    class: file && path.relative(directory, file), name: titles.join(" > "), selector: titles.join(" "), status, file,
    message: message.split(/\n\s+at /)[0].slice(0, 500) || undefined,
  }, more);
  if (at >= 0) outcome.line = parseInt(stack.slice(at + mark.length), 10) || outcome.line;
  write("", outcome);
}

const broken = (file, titles, error) => report(file, titles, "error", error, { not_a_test: true, selector: undefined });
const begin = (retry) => write("", { event: "begin", retry });
const end = (short) => write("", { event: "end", short: Boolean(short) });

function hookMocha(Mocha) {
  for (const method of ["loadFiles", "loadFilesAsync", "run"]) before(Mocha.prototype, method, () => claim("mocha"));
  let current = null, reported = 0;
  before(Mocha.Runner.prototype, "emit", function (event, test, error) {
    if (event === "start" && !current && claim("mocha")) {
      current = this;
      reported = 0;
      begin();
    }
    if (this !== current) return;
    if (event === "end") {
      current = null;
      end(this.failures && (this.suite.bail() || reported < this.grepTotal(this.suite)));
    }
    const status = { pass: "passed", fail: "failed", pending: "skipped" }[event];
    if (!status) return;
    let titles = test.titlePath ? test.titlePath() : [];
    if (!test.titlePath) for (let t = test; t; t = t.parent) titles.unshift(t.title);
    titles = titles.filter(Boolean);
    const file = test.file || (test.parent && test.parent.file);
    if (event === "fail" && test.type !== "test") return broken(file, titles, error);
    reported++;
    report(file, titles, status, error, { seconds: test.duration / 1000 || 0, flaky: event === "pass" && test.currentRetry && test.currentRetry() > 0 });
  });
}

// hookJest watches the functions with which jest totals its files' results. Their exports cannot be assigned to.
function hookJest(exported) {
  const copy = Object.defineProperty(Object.assign({}, exported), "__esModule", { value: true });
  const makeEmpty = copy.makeEmptyAggregatedTestResult;
  if (!makeEmpty || !copy.addResult) return exported;
  let totals = null, files = 0;
  copy.makeEmptyAggregatedTestResult = function () {
    const made = makeEmpty.apply(this, arguments);
    if (!totals && claim("jest")) {
      totals = made;
      begin(process.argv.some((arg) => /^(?:-f|--only-?failures)$/i.test(arg)));
      session.atExit = () => totals && !totals.numTotalTestSuites && end();
    }
    return made;
  };
  before(copy, "addResult", (into, result) => {
    if (into !== totals) return;
    for (const test of result.testResults) {
      const status = test.status === "passed" || test.status === "failed" ? test.status : "skipped";
      report(result.testFilePath, (test.ancestorTitles || []).filter(Boolean).concat(test.title), status, status === "failed" && test.failureMessages[0], {
        seconds: test.duration / 1000 || 0, line: test.location ? test.location.line : 0,
        flaky: status === "passed" && test.invocations > 1, expected_failure: status === "passed" && test.failing === true,
      });
    }
    if (result.testExecError) broken(result.testFilePath, [], result.testExecError.message ? result.testExecError : result.testExecError.stack || result.failureMessage);
    if (++files < totals.numTotalTestSuites) return;
    totals = null;
    files = 0;
    end();
  });
  return copy;
}

// hookVitest has a line added to the ES module that defines the class Vitest, which is not exported.
function hookVitest() {
  const key = "sag.vitest";
  globalThis[Symbol.for(key)] = (Vitest) => before(Vitest.prototype, "report", function (event) {
    if (this.mode === "benchmark" || this.config.mergeReports) return;
    if (event === "onPathsCollected" || event === "onTestRunStart") {
      if (session.atExit || !claim("vitest")) return;
      begin();
      session.atExit = () => reportVitest(this, false);
    } else if ((event === "onFinished" || event === "onTestRunEnd") && session.atExit) {
      session.atExit = null;
      reportVitest(this, true);
    }
  });
  const extend = `(url, loaded) => /\\/vitest\\/dist\\//.test(url) && loaded.format === "module" && /^(?:class Vitest|var Vitest = class) \\{/m.test(loaded.source = Buffer.from(loaded.source).toString())
    ? Object.assign(loaded, { source: loaded.source + '\\n;globalThis[Symbol.for("${key}")]?.(Vitest);' }) : loaded`;
  if (Module.registerHooks && parseInt(process.versions.node, 10) >= 24) {
    const change = new Function("return " + extend)();
    Module.registerHooks({ load: (url, context, next) => change(url, next(url, context)) });
  } else if (Module.register) {
    Module.register("data:text/javascript," + encodeURIComponent(`export const load = async (url, context, next) => (${extend})(url, await next(url, context));`));
  }
}

function reportVitest({ state, config }, finished) {
  let red = false, unrun = false;
  const visit = (file, task, titles) => {
    const result = task.result || {}, error = (result.errors || [])[0] || result.error;
    red = red || result.state === "fail";
    if (task.tasks) {
      if (result.state === "fail" && error) broken(file, titles, error);
      return task.tasks.forEach((child) => visit(file, child, titles.concat(child.name || [])));
    }
    const status = { pass: "passed", fail: "failed", skip: "skipped", todo: "skipped" }[result.state || task.mode];
    if (!status) return (unrun = true);
    report(file, titles, status, status === "failed" && error, {
      seconds: result.duration / 1000 || 0, line: task.location ? task.location.line : 0,
      flaky: status === "passed" && result.retryCount > 0 && Boolean(error), expected_failure: status === "passed" && task.fails === true,
    });
  };
  state.getFiles().forEach((file) => visit(file.filepath, file, []));
  if (!config.dangerouslyIgnoreUnhandledErrors) state.getUnhandledErrors().forEach((error) => broken(error.VITEST_TEST_PATH, ["unhandled error"], error));
  if (finished) end(unrun || (red && config.bail));
}

// hookNodeTest listens to the stream of events that node:test feeds its reporters from. Its class is not
// exported, so the first such stream is caught as it emits.
function hookNodeTest() {
  const readable = require("stream").Readable.prototype, emit = readable.emit;
  Object.defineProperty(readable, "emit", { configurable: true, writable: true, value() {
    if (this.constructor.name !== "TestsStream") return emit.apply(this, arguments);
    delete readable.emit;
    if (claim("node:test")) listen(this);
    return this.emit.apply(this, arguments);
  } });
}

// The file of a process that "node --test" starts is a test itself if it defines none, and red if it fails outside them.
const nodeTest = { entry: process.env.NODE_TEST_CONTEXT ? script : "", begun: false, open: 0, reported: 0, red: false, ended: false, crash: null };

function beginNodeTest() {
  if (nodeTest.begun) return;
  nodeTest.begun = true;
  begin();
  process.on("uncaughtExceptionMonitor", (error) => (nodeTest.crash = nodeTest.crash || error));
  session.atExit = (status) => {
    const { entry, reported, red, ended, open, crash } = nodeTest;
    if (entry && status && !red) broken(entry, [], crash || `the file exited ${status}`);
    else if (entry && !reported && !open && !process.env.SAG_SELECT_NODE) report(entry, [path.relative(directory, entry)], "passed", null, { selector: undefined });
    if (ended || open <= 0 || (process.env.SAG_SELECT_NODE && !reported)) end();
  };
}

function listen(stream) {
  const titles = [];
  beginNodeTest();
  before(stream, "emit", (event, test) => {
    if (event === "test:enqueue") nodeTest.open++;
    if (event === "test:start") titles.splice(test.nesting, titles.length, test.name);
    if (event === "test:plan" && test.nesting === 0) nodeTest.ended = true;
    if (event !== "test:pass" && event !== "test:fail") return;
    const details = test.details || {}, failure = details.error, kind = failure && failure.failureType;
    const error = failure && (failure.cause || failure), todo = test.todo !== undefined && test.todo !== false;
    const where = test.file && test.file.startsWith("file:") ? require("url").fileURLToPath(test.file) : test.file;
    const file = nodeTest.entry || where || script, names = titles.slice(0, test.nesting).concat(test.name);
    nodeTest.open--;
    nodeTest.reported++;
    nodeTest.red = nodeTest.red || Boolean(failure && !todo);
    if (details.type === "suite") return failure && !todo && kind !== "subtestsFailed" && broken(file, names, error);
    const skipped = todo || (test.skip !== undefined && test.skip !== false);
    const status = skipped ? "skipped" : !failure ? "passed" : /^(?:cancelledByParent|testAborted|testTimeoutFailure)$/.test(kind) ? "error" : "failed";
    report(file, names, status, error || (typeof test.skip === "string" && test.skip), {
      seconds: details.duration_ms / 1000 || 0, line: where === file ? test.line : 0, expected_failure: Boolean((todo && failure) || (test.expectFailure && !failure)),
    });
  });
}

// narrow has a runner run only the tests whose titles were asked for. "node --test" passes the option on to its files.
function narrow(runner, pattern) {
  const option = { jest: "--testNamePattern", vitest: "--testNamePattern", mocha: "--grep", "node:test": "--test-name-pattern" }[runner];
  if (!option) return;
  if (runner === "node:test" && process.allowedNodeEnvironmentFlags.has(option)) process.env.NODE_OPTIONS += ` ${option}=${pattern}`;
  else if (runner === "node:test") process.execArgv.push(`${option}=${pattern}`);
  else if (!process.argv.some((arg) => /^(?:-[tgf]|--testNamePattern|--f?grep)(?:=|$)/.test(arg))) process.argv.push(`${option}=${pattern}`);
}

function start() {
  const bin = /\/node_modules\/(?:\.bin|(?:jest|jest-cli|mocha|vitest|ava|jasmine|tap|tape|uvu)(?:\/bin|\/entrypoints)?)\/_?(jest|mocha|vitest|ava|jasmine|tap|uvu)e?(?:\.m?js)?$/.exec(script);
  const runner = bin ? bin[1] : process.execArgv.indexOf("--test") >= 0 ? "node:test" : "";
  // The status counts even if no test begins. A launcher may hand the tests to a process of their own, so it claims nothing.
  if (runner) write(runner);
  if (process.env.SAG_SELECT_NODE) narrow(runner, process.env.SAG_SELECT_NODE);
  if (/^(?:ava|jasmine|tap|uvu)$/.test(runner)) return claim(runner);
  if (runner === "vitest") return hookVitest();
  if (nodeTest.entry && claim("node:test")) beginNodeTest();
  else if (runner === "node:test" && !process.execArgv.some((arg) => /^(?:--(?:experimental-)?test-isolation=)?none$/.test(arg))) return;

  // A test script of package.json may stand before a pipe, as in "node test.js | tap-spec".
  const line = process.env.npm_lifecycle_script || "", given = path.relative(directory, script).replace(/(?:\/index)?\.[cm]?js$/, "");
  if (!runner && /(?:^|[/._-])(?:tests?|specs?)(?:$|[/._-])/.test(given) && line.replace(/\|\|/g, "").split("|").slice(0, -1).some((left) => left.includes(given))) {
    process.on("exit", (status) => status && session.file === null && write("script", { event: "exit", exit: status }));
  }

  // Yarn puts a node of its own first on PATH, in front of the one that brings these hooks back.
  if (/\/yarn[^/]*$/.test(script)) {
    before(require("child_process"), "spawn", function () {
      const options = Array.from(arguments).find((arg) => arg && arg.env && arg.env.PATH);
      if (options) options.env.PATH = options.env.PATH.replace(/[^:]*\/(?:yarn--|xfs-)[^:/]*:/, `${folder}/bin:$&`);
    });
  }

  process.on("newListener", function notice(event) {
    if (event !== "uncaughtException" || process.moduleLoadList.indexOf("NativeModule internal/test_runner/harness") < 0) return;
    process.removeListener("newListener", notice);
    hookNodeTest();
  });
  if (nodeTest.entry) return;
  const load = Module.prototype.load;
  Module.prototype.load = function (file) {
    const result = load.apply(this, arguments);
    const known = /\/(?:(mocha\/lib\/mocha)|(mocha\/lib\/cli\/run)|@jest\/test-result\/build\/index|jest-cli\/build\/test_?result_?helpers)\.c?js$/i.exec(file);
    if (known) guarded(() => (known[1] ? hookMocha(this.exports) : known[2] ? claim("mocha") : (this.exports = hookJest(this.exports))))();
    return result;
  };
}

// In a thread the script is the main thread's. An empty SAG_SESSIONS says that a test has started this process.
const inThread = parseInt(process.versions.node, 10) >= 12 && !require("worker_threads").isMainThread;
if (process.env.SAG_SESSIONS !== "" && !inThread) start();
