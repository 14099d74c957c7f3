"""Makes pytest, unittest and doctest write a session's events. PYTEST_DONT_REWRITE

Each test is written as it ends, so a session that is killed is seen to be cut off.
This runs at the start of every Python, so it imports little, and parses under Python 2 as well.
"""
import os
import sys
import time

VARIABLE = "SAG_SESSIONS"
MAX_WHEEL = 20 << 20
# The tests that were asked for, if not all were.
SELECTED = os.environ.get("SAG_SELECT_PYTHON", "").splitlines()
SEVERITY = [None, "passed", "skipped", "failed", "error"]
ESCAPES = dict((code, "\\u%04x" % code) for code in list(range(32)) + [ord('"'), ord("\\")])
# A test may replace the clock.
now = time.time


def encoded(value):
    """Returns JSON. Importing the module of that name could find a project's own."""
    return '"%s"' % value.translate(ESCAPES) if isinstance(value, str) else str(value).lower()


def may_report():
    return not Session.running and bool(os.environ.get(VARIABLE)) and os.path.isdir(os.environ[VARIABLE])


def selected(selector, group, name):
    names = [selector, name] + [owner + rest for owner in (group, group.rpartition(".")[2]) for rest in ("", "#" + name, "." + name, "::" + name)]
    return any(n == asked or n.startswith((asked + "::", asked + "[", asked + "/")) for asked in SELECTED for n in names)


class Session(object):
    """Between begin and end the hooks are out of the environment: what tests start is not counted."""

    # A test may put back a copy of the environment from before.
    running = False

    def __init__(self, runner, directory):
        import atexit

        self.folder, self.directory, self.red = os.environ[VARIABLE], directory, False
        self.file = open(os.path.join(self.folder, "%.6f-%d.%s.jsonl" % (now(), os.getpid(), runner)), "ab", 0)
        self.write(event="start", dir=directory)
        atexit.register(self.close)

    def write(self, **fields):
        line = ",".join('"%s":%s' % (name.rstrip("_"), encoded(value)) for name, value in fields.items() if value)
        self.file.write(("{%s}\n" % line).encode("utf-8", "replace"))

    def begin(self, retry=False):
        Session.running = True
        self.search, os.environ[VARIABLE] = os.environ.pop("PYTHONPATH", None), ""
        rest = [entry for entry in (self.search or "").split(os.pathsep) if entry != HERE]
        if rest and self.search is not None:
            os.environ["PYTHONPATH"] = os.pathsep.join(rest)
        self.write(event="begin", retry=retry)

    def add(self, status, message="", **fields):
        self.red = self.red or status in ("failed", "error")
        self.write(status=status, message=message[:500], **fields)

    def end(self, short=False):
        self.write(event="end", short=bool(short))
        Session.running = False
        os.environ[VARIABLE] = self.folder
        if self.search is not None:
            os.environ["PYTHONPATH"] = self.search

    def close(self):
        # The file's time then shows which other reports this process wrote.
        self.write(event="close")
        self.file.close()


class PytestPlugin(object):
    def __init__(self, session):
        self.session, self.tests, self.run, self.stopped = session, {}, None, False

    @staticmethod
    def split(nodeid):
        """Returns the file, class and name of a test."""
        path, bracket, parameters = nodeid.partition("[")
        names = [name for name in path.split("::") if name != "()"]
        file = names[0]
        names[0] = (file[:-3] if file.endswith(".py") else file).replace("/", ".")
        return file, ".".join(names[:-1]), names[-1] + bracket + parameters

    def add(self, nodeid, **outcome):
        file, group, name = self.split(nodeid)
        self.session.add(class_=group, name=name, file=file, selector=nodeid, **outcome)

    @staticmethod
    def message(report):
        text = report.longrepr
        if isinstance(text, (tuple, list)):
            return str(text[-1])
        crash = getattr(text, "reprcrash", None)
        if getattr(report, "wasxfail", "") or crash:
            return str(getattr(report, "wasxfail", "") or crash.message)
        lines = str(text or "").strip().split("\n")
        marked = [i for i, line in enumerate(lines) if line.startswith("E   ")]
        if not marked:
            return lines[-1]
        # A module that does not load: the last frame with its source line, and the error.
        frame = lines[max(marked[0] - 2, 0):marked[0]] if not lines[marked[0]].startswith('E     File "') else []
        return "\n".join(frame + [lines[i][4:] for i in marked])

    @staticmethod
    def failed_at(report, file):
        """Returns the line of the test's own file that the failure passed through last."""
        entries = getattr(getattr(report.longrepr, "reprtraceback", None), "reprentries", ())
        places = [getattr(entry, "reprfileloc", None) for entry in entries] + [getattr(report.longrepr, "reprcrash", None)]
        return ([place.lineno for place in places if place and os.path.basename(str(place.path)) == os.path.basename(file)] or [0])[-1]

    def pytest_sessionstart(self, session):
        self.run = session

    def pytest_sessionfinish(self, session):
        if SELECTED and session.exitstatus == 5:
            session.exitstatus = 0  # Another step may have them.

    def pytest_collectreport(self, report):
        if report.failed or report.skipped:
            self.add(report.nodeid, status="error" if report.failed else "skipped", message=self.message(report), not_a_test=report.failed)

    def pytest_runtest_logreport(self, report):
        key = report.nodeid, getattr(report, "node", None)
        test = self.tests.setdefault(key, {"status": None, "seconds": 0})
        if report.outcome == "rerun":
            test.update(status=None, message="", flaky=True)
            return
        status = None
        if report.failed:
            status = "error" if report.when in ("setup", "teardown") else "failed"
        elif type(report).__name__.lower() == "subtestreport":
            pass
        elif report.skipped or report.when == "call":
            status = report.outcome
        if status in SEVERITY and SEVERITY.index(status) > SEVERITY.index(test["status"]):
            test.update(status=status, message=self.message(report), expected_failure=report.skipped and hasattr(report, "wasxfail"))
            if report.failed:
                test["line"] = self.failed_at(report, self.split(report.nodeid)[0])
        test["seconds"] = round(test["seconds"] + getattr(report, "duration", 0), 3)
        file, line = (getattr(report, "location", None) or ("", None))[:2]
        if isinstance(line, int) and line >= 0 and report.nodeid.startswith(str(file)) and not test.get("line"):
            test["line"] = line + 1
        if test["status"] and report.when not in ("setup", "call"):
            self.add(report.nodeid, **self.tests.pop(key))

    def pytest_keyboard_interrupt(self):
        self.stopped = True
        if not self.session.red:
            self.session.add("error", "the session was stopped before its last test", class_="pytest", not_a_test=True)

    def pytest_unconfigure(self):
        for (nodeid, _), test in self.tests.items():
            if test["status"]:
                self.add(nodeid, **test)
        self.session.end(self.stopped or getattr(self.run, "shouldfail", False) or getattr(self.run, "shouldstop", False))
        self.session.write(event="exit", exit=int(getattr(self.run, "exitstatus", 0)))


def pytest_collection_modifyitems(config, items):
    # The workers of xdist collect too, and have no session.
    if SELECTED and (config.pluginmanager.has_plugin("sag-session") or hasattr(config, "workerinput")):
        items[:] = [item for item in items if selected(item.nodeid, *PytestPlugin.split(item.nodeid)[1:])]


def pytest_configure(config):
    if may_report():
        session = Session("pytest", str(getattr(config, "rootpath", None) or getattr(config, "rootdir", None) or os.getcwd()))
        session.begin(retry=bool(getattr(config.option, "lf", False)))
        config.pluginmanager.register(PytestPlugin(session), "sag-session")


def hook_pytest(config):
    config.default_plugins += (__name__,)
    prepare = config._prepareconfig

    def watched(*args, **options):
        try:
            return prepare(*args, **options)
        except Exception as error:
            # pytest ends here, before it has plug-ins, if a conftest.py or an option is bad.
            if may_report():
                session, file = Session("pytest", os.getcwd()), str(getattr(error, "path", ""))
                if file:
                    session.add("error", str(error), class_=os.path.relpath(file), file=file, not_a_test=True)
                session.write(event="exit", exit=4)
            raise

    config._prepareconfig = watched


def after(session, target, name, observe):
    """Has observe called after each call of an object's method that returns. Its faults do not reach the tests."""
    method = getattr(target, name, None)

    def watched(*args, **options):
        value = method(*args, **options)
        try:
            observe(*args, **options)
        except Exception as error:
            session.write(event="fault", message=repr(error))
        return value

    if method:
        setattr(target, name, watched)


def describe(cause):
    """Returns what a result was told: an exception, a reason, or the details of testtools."""
    try:
        if isinstance(cause, tuple):
            return "%s: %s" % (cause[0].__name__, cause[1])
        if isinstance(cause, dict):
            return "".join(detail.as_text() for detail in cause.values()).strip().rpartition("\n")[2]
        return str(cause or "")
    except Exception:
        return ""


def frames_of(cause):
    """Returns the file and line of each frame that an exception passed through."""
    frames, trace = [], cause[2] if isinstance(cause, tuple) and len(cause) == 3 else None
    while hasattr(trace, "tb_frame"):
        frames.append((trace.tb_frame.f_code.co_filename, trace.tb_lineno))
        trace = trace.tb_next
    return frames


def watch_result(result):
    """Returns the session of a result of unittest's, whichever runner made it."""
    from unittest import TestCase

    session, running = Session("unittest", os.getcwd()), {}

    def add(test, frames=(), **outcome):
        selector = str(test.id())
        if type(test).__name__ in ("_ErrorHolder", "_FailedTest", "ModuleImportFailure"):
            return session.add(name=selector, not_a_test=outcome["status"] != "skipped", **outcome)
        group, _, name = selector.rpartition(".")
        method = getattr(type(test), str(getattr(test, "_testMethodName", "")), None)
        code = getattr(getattr(method, "__wrapped__", method), "__code__", None)
        if code and code.co_name == name:
            lines = [line for file, line in frames if file == code.co_filename]
            outcome.update(file=code.co_filename, line=lines[-1] if lines else code.co_firstlineno)
        session.add(class_=group, name=name, selector=selector, **outcome)

    def observer(status, expected=False):
        def observe(test, *causes, **named):
            cause, parent = (causes + tuple(named.values()) + (None,))[0], getattr(test, "test_case", None)
            if type(test).__name__ == "_SubTest":
                # A subtest that is skipped leaves its test as it is.
                return observer("passed" if status == "skipped" else status)(parent, cause)
            outcome = {"status": status, "message": "" if status == "passed" else describe(cause), "expected_failure": expected, "frames": frames_of(cause)}
            if id(test) not in running:
                add(test, **outcome)
            elif SEVERITY.index(status) > SEVERITY.index(running[id(test)]["status"]):
                running[id(test)].update(outcome)

        return observe

    def subtest(test, _, cause):
        observer("passed" if cause is None else "failed" if issubclass(cause[0], getattr(test, "failureException", TestCase.failureException)) else "error")(test, cause)

    def stop(test):
        outcome = running.pop(id(test), None)
        if outcome and outcome["status"]:
            add(test, seconds=round(max(now() - outcome.pop("began"), 0), 3), **outcome)

    after(session, result, "startTest", lambda test: running.update({id(test): {"status": None, "began": now()}}))
    after(session, result, "stopTest", stop)
    after(session, result, "addSubTest", subtest)
    after(session, result, "addExpectedFailure", observer("skipped", expected=True))
    for name, status in ("Success", "passed"), ("Skip", "skipped"), ("Failure", "failed"), ("UnexpectedSuccess", "failed"), ("Error", "error"):
        after(session, result, "add" + name, observer(status))
    return session


def narrow(suite):
    """Takes the tests that were not asked for out of a suite, and reports whether it holds any."""
    if not isinstance(getattr(suite, "_tests", None), list):
        group, _, name = str(suite.id()).rpartition(".")
        file = getattr(sys.modules.get(type(suite).__module__), "__file__", None) or "."
        return group.startswith("unittest.loader") or selected(os.path.relpath(file), group, name)
    suite._tests[:] = [test for test in suite._tests if test is not None and narrow(test)]
    return bool(suite._tests)


def outermost(owner, name):
    """Counts what a method runs into the result that it is given, unless a test has called it."""
    method = getattr(owner, name)

    def watched(self, *args, **options):
        result = args[0] if args else options.get("result")
        if not (may_report() and hasattr(result, "__dict__")):
            return method(self, *args, **options)
        if SELECTED:
            narrow(self)
        if id(result) not in watched_results:
            watched_results[id(result)] = result, watch_result(result)
        session = watched_results[id(result)][1]
        session.begin()
        short = True
        try:
            value = method(self, *args, **options)
            short = getattr(result, "shouldStop", False)
            return value
        finally:
            session.end(short)

    setattr(owner, name, watched)


watched_results = {}


def hook_unittest(module):
    # Runners call a suite, or its run, or have suites of their own that call each case.
    outermost(module.BaseTestSuite, "__call__")
    outermost(module.TestSuite, "run")
    outermost(module.TestCase, "__call__")


def hook_doctest(module):
    run, sessions = module.DocTestRunner.run, []

    def watched(self, test, *args, **options):
        # Sphinx runs what prepares a document's tests as if it were one.
        if not (may_report() and test.examples) or str(test.name).endswith((" (setup code)", " (cleanup code)")):
            return run(self, test, *args, **options)
        sessions[:] = sessions or [Session("doctest", os.getcwd())]
        session, said = sessions[0], []
        after(session, self, "report_failure", lambda _, __, example, got: said.append("%s: expected %r, got %r" % (example.source.strip(), example.want, got)))
        after(session, self, "report_unexpected_exception", lambda _, __, example, cause: said.append("%s: %s" % (example.source.strip(), describe(cause))))
        session.begin()
        status = "error"
        try:
            result = run(self, test, *args, **options)
            status = "failed" if result[0] else "passed" if result[1] > getattr(result, "skipped", 0) else "skipped"
            return result
        finally:
            del self.report_failure, self.report_unexpected_exception
            file = str(test.filename or "")
            session.add(status, "".join(said[:1]), class_=file and os.path.relpath(file), name=test.name, file=file, line=(test.lineno or 0) + 1)
            session.end()

    module.DocTestRunner.run = watched


def hook_tox(_):
    """tox gives its commands an environment of its own, whatever its version and configuration."""
    import subprocess

    start = subprocess.Popen.__init__

    def passing_on(self, *args, **options):
        if options.get("env") is not None and may_report():
            env = options["env"] = dict(options["env"])
            rest = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry and entry != HERE]
            env["PYTHONPATH"] = os.pathsep.join([HERE] + rest)
            env.update((name, os.environ[name]) for name in (VARIABLE, "SAG_COVERAGE", "SAG_SELECT_PYTHON") if name in os.environ)
            # An old tox keeps these back, and nothing can then be downloaded through a proxy with a certificate of its own.
            env.update((name, os.environ[name]) for name in ("PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE") if name in os.environ and name not in env)
        start(self, *args, **options)

    subprocess.Popen.__init__ = passing_on


def hook_pip(_):
    """Keeps the wheels that pip downloads, for a fork without a network. pip's own cache needs the index, and its consent."""
    import shutil
    import zipfile

    wheelhouse, start = os.path.expanduser("~/.sag/wheels"), zipfile.ZipFile.__init__

    def keeping(self, file, *args, **options):
        start(self, file, *args, **options)
        name = str(getattr(file, "name", file))
        try:
            kept = os.path.join(wheelhouse, os.path.basename(name))
            if name.endswith(".whl") and ("/pip-unpack-" in name or "/pip/wheels/" in name) and not os.path.exists(kept) and os.path.getsize(name) <= MAX_WHEEL:
                os.makedirs(wheelhouse, exist_ok=True)
                os.rename(shutil.copyfile(name, "%s.%d" % (kept, os.getpid())), kept)
        except OSError:
            pass

    zipfile.ZipFile.__init__ = keeping


def hook_easy_install(module):
    """An old setuptools fetches tests_require and setup_requires itself. Where a project names no index, it gets pip's."""
    start = module.PackageIndex.__init__
    usual = str((start.__defaults__ or [None])[0]).rstrip("/")

    def redirected(self, *args, **options):
        start(self, *args, **options)
        if self.index_url.rstrip("/") == usual:
            self.index_url = (os.environ.get("PIP_INDEX_URL") or usual).rstrip("/") + "/"

    module.PackageIndex.__init__ = redirected


class AfterImport(object):
    """Applies a hook once its module has been imported, and loads nothing itself."""

    hooks = {
        "_pytest.config": hook_pytest, "unittest": hook_unittest, "doctest": hook_doctest,
        "tox": hook_tox, "pip._internal": hook_pip, "setuptools.package_index": hook_easy_install,
    }

    def find_module(self, name, path=None):
        return None

    def find_spec(self, name, path=None, target=None):
        if name not in self.hooks:
            return None
        others = [finder for finder in sys.meta_path[sys.meta_path.index(self) + 1:] if hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        load = getattr(getattr(spec, "loader", None), "exec_module", None)
        if load:

            def exec_module(module):
                getattr(spec.loader, "__dict__", {}).pop("get_code", None)
                load(module)
                try:
                    if module.__name__ == name:
                        self.hooks[name](module)
                except AttributeError:
                    pass  # It is another module of that name, or a version that the hook does not fit.

            spec.loader.exec_module = exec_module
            if name == "doctest" and os.path.dirname(spec.origin or "") == os.path.dirname(os.__file__):
                # "python -m doctest" asks for the code and runs it, which would leave no moment for the hook.
                spec.loader.get_code = lambda _: compile("import doctest, sys; sys.exit(doctest._test())", "<sag>", "exec")
        return spec


def measure_coverage(folder):
    sys.path.append(os.path.join(folder, "python"))
    import atexit
    import coverage

    measurement = coverage.Coverage(config_file=os.path.join(folder, "coveragerc"))
    measurement.start()
    atexit.register(lambda: (measurement.stop(), measurement.save()))


def start():
    sys.meta_path.insert(0, AfterImport())
    sys.path[:] = [entry for entry in sys.path if entry != HERE]
    if may_report() and os.environ.get("SAG_COVERAGE"):
        measure_coverage(os.environ["SAG_COVERAGE"])
    # The sitecustomize that ours stands in front of still runs.
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = ours


start()
