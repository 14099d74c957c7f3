"""Makes pytest and unittest write one JUnit file for each session. PYTEST_DONT_REWRITE

Each test is written as it ends, so a session that is killed leaves a file that is visibly cut off.
This runs at the start of every Python, so it imports little, and parses under Python 2 as well.
"""
import os
import sys

VARIABLE = "SAG_SESSIONS"
SEVERITY = ["passed", "skipped", "failure", "error"]
NO_TEST = "collection failure: "


def quoted(text):
    for raw, escaped in ("&", "&amp;"), ("<", "&lt;"), ('"', "&quot;"), ("\n", "&#10;"):
        text = text.replace(raw, escaped)
    return '"' + text + '"'


class Session(object):
    """While one is open the hooks are out of the environment: what tests start is not counted."""

    def __init__(self, runner, directory):
        import time

        self.folder, self.red = os.environ.pop(VARIABLE), False
        self.search = os.environ.pop("PYTHONPATH", "")
        rest = [entry for entry in self.search.split(os.pathsep) if entry != HERE]
        if rest and self.search:
            os.environ["PYTHONPATH"] = os.pathsep.join(rest)
        name = os.path.join(self.folder, "%.6f-%d.%s" % (time.time(), os.getpid(), runner))
        self.about, self.report = open(name + ".about", "wb", 0), open(name + ".xml", "wb", 0)
        self.about.write((directory + "\n").encode("utf-8", "replace"))
        self.report.write(b"<testsuite>\n")

    def add(self, group, name, status, message="", seconds=0, flaky=False):
        self.red = self.red or status in ("failure", "error")
        body = "<flakyFailure/>" if flaky else ""
        if status != "passed":
            body = "<%s message=%s/>" % (status, quoted(message[:500]))
        line = '<testcase classname=%s name=%s time="%.3f">%s</testcase>\n' % (quoted(group), quoted(name), seconds, body)
        self.report.write(line.encode("utf-8", "replace"))

    def close(self, status):
        self.report.write(b"</testsuite>\n")
        self.about.write(("%d" % status).encode())
        self.report.close()
        self.about.close()
        os.environ[VARIABLE], os.environ["PYTHONPATH"] = self.folder, self.search


def may_report():
    return os.path.isdir(os.environ.get(VARIABLE, ""))


class PytestPlugin(object):
    def __init__(self, session):
        self.session, self.tests, self.run = session, {}, None

    def add(self, nodeid, *result):
        path, bracket, parameters = nodeid.partition("[")
        names = [name for name in path.split("::") if name != "()"]
        names[0] = (names[0][:-3] if names[0].endswith(".py") else names[0]).replace("/", ".")
        self.session.add(".".join(names[:-1]), names[-1] + bracket + parameters, *result)

    @staticmethod
    def message(report):
        text = report.longrepr
        if isinstance(text, (tuple, list)):
            return str(text[-1])
        crash = getattr(text, "reprcrash", None)
        return crash.message if crash else str(text or "").strip().rpartition("\n")[2]

    def pytest_sessionstart(self, session):
        self.run = session

    def pytest_collectreport(self, report):
        if report.failed:
            self.add(report.nodeid, "error", NO_TEST + self.message(report))
        elif report.skipped:
            self.add(report.nodeid, "skipped", self.message(report))

    def pytest_runtest_logreport(self, report):
        key = report.nodeid, getattr(report, "node", None)
        status, message, seconds, flaky = self.tests.pop(key, (None, "", 0, False))
        if report.outcome == "rerun":
            self.tests[key] = None, "", seconds, True
            return
        now = None
        if report.failed:
            now = "error" if report.when in ("setup", "teardown") else "failure"
        elif type(report).__name__.lower() == "subtestreport":
            pass
        elif report.skipped or report.when == "call":
            now = report.outcome
        if now and (not status or SEVERITY.index(now) > SEVERITY.index(status)):
            status, message = now, self.message(report)
        result = status, message, seconds + getattr(report, "duration", 0), flaky
        if status and report.when not in ("setup", "call"):
            self.add(report.nodeid, *result)
        else:
            self.tests[key] = result

    def pytest_keyboard_interrupt(self):
        if not self.session.red:
            self.session.add("pytest", "", "error", "the session was stopped before its last test")

    def pytest_unconfigure(self):
        for (nodeid, _), result in self.tests.items():
            if result[0]:
                self.add(nodeid, *result)
        self.session.close(getattr(self.run, "exitstatus", 0))


def pytest_configure(config):
    if may_report():
        root = getattr(config, "rootpath", None) or config.rootdir
        config.pluginmanager.register(PytestPlugin(Session("pytest", str(root))), "sag-session")


def hook_pytest(config):
    config.default_plugins += (__name__,)


def watch_result(result, session):
    kinds = [("skipped", "skipped"), ("expectedFailures", "skipped"), ("unexpectedSuccesses", "failure"), ("failures", "failure"), ("errors", "error")]
    seen = dict((kind, 0) for kind, _ in kinds)

    def add(test, status, message):
        group, _, name = test.id().rpartition(".")
        if type(test).__name__ in ("_ErrorHolder", "_FailedTest", "ModuleImportFailure"):
            group, name, message = "", test.id(), NO_TEST + message
        session.add(group, name, status, message)

    def settle(current):
        verdict = "passed", ""
        for kind, status in kinds:
            entries = getattr(result, kind, [])
            for entry in entries[seen[kind]:]:
                test, text = entry if isinstance(entry, tuple) else (entry, "unexpected success")
                lines = [line for line in str(text).splitlines() if line[:1].strip() and not line.startswith("Traceback")]
                message, parent = lines[0] if lines else "", getattr(test, "test_case", None)
                if current is None or (test is not current and parent is not current):
                    add(test, status, message)
                elif test is current or kind != "skipped":
                    verdict = status, message
            seen[kind] = len(entries)
        if current is not None:
            add(current, *verdict)

    stop = result.stopTest
    result.stopTest = lambda test: (stop(test), settle(test))[0]
    return settle


def hook_unittest(module):
    run = module.TextTestRunner.run

    def watched(self, test):
        if not may_report():
            return run(self, test)
        session, make, settle = Session("unittest", os.getcwd()), self._makeResult, []

        def make_watched():
            result = make()
            settle.append(watch_result(result, session))
            return result

        self._makeResult = make_watched
        try:
            result = run(self, test)
        finally:
            del self._makeResult
        settle[-1](None)
        if result.shouldStop and not session.red:
            session.add("unittest", "", "error", "the session was stopped before its last test")
        session.close(not result.wasSuccessful())
        return result

    module.TextTestRunner.run = watched


def hook_tox(_):
    """tox gives its commands an environment of its own, whatever its version and configuration."""
    import subprocess

    start = subprocess.Popen.__init__

    def passing_on(self, *args, **options):
        if options.get("env") is not None and may_report():
            env = options["env"] = dict(options["env"])
            rest = [entry for entry in env.get("PYTHONPATH", "").split(os.pathsep) if entry and entry != HERE]
            env["PYTHONPATH"] = os.pathsep.join([HERE] + rest)
            env.update((name, os.environ[name]) for name in (VARIABLE, "SAG_COVERAGE") if name in os.environ)
        start(self, *args, **options)

    subprocess.Popen.__init__ = passing_on


class AfterImport(object):
    """Applies a hook once its module has been imported, and loads nothing itself."""

    hooks = {"_pytest.config": hook_pytest, "unittest.runner": hook_unittest, "tox": hook_tox}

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
                load(module)
                if module.__name__ == name:
                    self.hooks[name](module)

            spec.loader.exec_module = exec_module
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
