"""Puts the wheels of pip's HTTP cache in a folder, under their names: pip uses that cache only after asking the index."""
import io
import os
import re
import sys
import zipfile

cache, wheelhouse = sys.argv[1:]


def name_of(wheel):
    info = [name for name in wheel.namelist() if re.match(r"[^/]+\.dist-info/WHEEL$", name)][0]
    tags = [tag.split("-") for tag in re.findall(r"(?m)^Tag: *(\S+)", wheel.read(info).decode())]
    project, version = info[: -len(".dist-info/WHEEL")].rsplit("-", 1)
    return "-".join([project.replace("-", "_"), version] + [".".join(sorted(set(part))) for part in zip(*tags)]) + ".whl"


for folder, _, names in os.walk(cache + "/"):
    for name in names:
        path = os.path.join(folder, name)
        try:
            if name.endswith((".body", ".whl")):
                os.symlink(path, os.path.join(wheelhouse, name_of(zipfile.ZipFile(path))))
            elif "/http/" in path:
                # Before 23.3, pip kept the headers and the body in one file.
                data = open(path, "rb").read()
                data = data[data.index(b"PK\3\4") : data.rindex(b"PK\5\6") + 22]
                with open(os.path.join(wheelhouse, name_of(zipfile.ZipFile(io.BytesIO(data)))), "wb") as file:
                    file.write(data)
        except (OSError, ValueError, IndexError, zipfile.BadZipFile):
            pass  # a page of the index, or a source archive
