# The hooks are compiled under a name that is no file, so that a project's coverage leaves them out.
import os
import sys

_hooks = sys.modules["sag_receipt"] = type(sys)("sag_receipt")
_hooks.HERE = os.path.dirname(__file__)
with open(os.path.join(_hooks.HERE, "hooks.py")) as _source:
    exec(compile(_source.read(), "<sag>", "exec"), _hooks.__dict__)
