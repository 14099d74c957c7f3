"""Serves pip's own index on loopback, without the files that came after a date, until a process ends.

Arguments: the date and the process's id. It prints its address and goes into the background. It runs on Python 2.7 too.
"""
import json
import os
import re
import subprocess
import sys
import threading
import time
from xml.sax.saxutils import escape, quoteattr

try:
    from http.server import BaseHTTPRequestHandler, HTTPServer
    from socketserver import ThreadingMixIn
    from urllib.parse import urljoin
    from urllib.request import Request, urlopen
except ImportError:
    from BaseHTTPServer import BaseHTTPRequestHandler, HTTPServer
    from SocketServer import ThreadingMixIn
    from urllib2 import Request, urlopen
    from urlparse import urljoin

DATE, OWNER = sys.argv[1], int(sys.argv[2])
# The pip that comes with a Python is today's, and cannot build with these from before editable wheels.
BUILD_TOOLS, EDITABLE_WHEELS = ("pip", "setuptools", "wheel"), "2022-09-01"
found, lock = [], threading.Lock()


def index():
    with lock:
        if not found:
            env = dict(os.environ, COLUMNS="10000")
            usage = subprocess.check_output([sys.executable, "-m", "pip", "download", "--help"], env=env).decode()
            found.append(re.search(r"--index-url.*?\(default:? (\S+?)\)", usage, re.S).group(1).rstrip("/") + "/")
    return found[0]


def links(address, date):
    """Returns a link for each of a project's files from before the date, and none if the index gives no dates."""
    try:
        response = urlopen(Request(address, headers={"Accept": "application/vnd.pypi.simple.v1+json"}), timeout=60)
        files = json.loads(response.read().decode("utf-8"))["files"]
    except Exception:  # pip says what is wrong, once it is sent there itself
        return []
    if not any(file.get("upload-time") for file in files):
        return []
    kept = []
    for file in files:
        if (file.get("upload-time") or "") < date:
            href, digest = urljoin(response.geturl(), file["url"]), file.get("hashes", {}).get("sha256")
            link = "<a href=" + quoteattr(href + "#sha256=" + digest if digest and "#" not in href else href)
            if file.get("requires-python"):
                link += " data-requires-python=" + quoteattr(file["requires-python"])
            if file.get("yanked"):
                link += ' data-yanked=""'
            kept.append(link + ">" + escape(file["filename"]) + "</a>")
    return kept


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        project = self.path.rstrip("/").split("/")[-1]
        address = index() + project + "/"
        kept = links(address, max(DATE, EDITABLE_WHEELS) if project in BUILD_TOOLS else DATE)
        page = ("<!DOCTYPE html>\n<html><body>\n" + "\n".join(kept) + "\n</body></html>\n").encode("utf-8")
        self.send_response(200 if kept else 302)
        if not kept:
            self.send_header("Location", address)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)


class Server(ThreadingMixIn, HTTPServer):
    daemon_threads, request_queue_size = True, 128


server = Server(("127.0.0.1", 0), Handler)
if os.fork():
    print("http://127.0.0.1:%d/simple" % server.server_port)
    sys.exit()
for stream in range(3):
    os.dup2(os.open(os.devnull, os.O_RDWR), stream)
os.chdir("/")
thread = threading.Thread(target=server.serve_forever)
thread.daemon = True
thread.start()
while True:
    time.sleep(0.5)
    os.kill(OWNER, 0)  # raises once it has ended
