"""Packages that the tests make, and an index on loopback that serves them to pip, uv and npm."""

import base64
import http.server
import io
import json
import platform
import tarfile
import threading
import zipfile

PASSWORD = "open-sesame"


def wheel(name, version, code="", needs=(), tag="py3-none-any", more=()):
    """Return a wheel's file name and content. It has a package and a command of that name."""
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}/__init__.py": f"VERSION = {version!r}\ndef main(): print(VERSION)\n{code}",
        f"{name}/only_in_{version[0]}.py": "",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {need}\n" for need in needs),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        **dict(more),
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return f"{name}-{version}-{tag}.whl", content.getvalue()


def tarball(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(text), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def built_for(minor):
    """A wheel that, like a compiled one, loads on one version of Python."""
    code = f"import sys\nif sys.version_info[1] != {minor}: import yeast._native"
    return wheel("yeast", "1.0", code, tag=f"cp3{minor}-cp3{minor}-linux_{platform.machine()}")


# flour, bread and jam stand for numpy, pandas and patsy.
FLOUR = wheel("flour", "1.0")
BREAD = wheel(
    "bread",
    "1.0",
    "import flour\nif flour.VERSION != '1.0': raise ValueError('size changed')",
    ["flour<2"],
)
NO_YEAST = "if not yeast: raise ImportError('Unable to import yeast')"
WHEELS = [
    FLOUR,
    BREAD,
    wheel("flour", "2.0"),
    wheel("jam", "1.0", "import flour, sugar", ["flour", "sugar"]),
    wheel("jam", "2.0", needs=["flour>=2"]),
    wheel("sugar", "1.0"),
    wheel("bun", "1.0", "try: import yeast\nexcept ImportError: yeast = None\n" + NO_YEAST),
    *map(built_for, range(9, 17)),
]


class Index(http.server.ThreadingHTTPServer):
    """Below /private it wants a password. A request for molasses waits for `release`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private_url = self.url.replace("//", f"//cook:{PASSWORD}@") + "/private"
        self.requests = []
        self.pages = {}
        self.stalled, self.release = threading.Event(), threading.Event()
        for file, content in WHEELS:
            self.add(file, content)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def add(self, file, content):
        page = f"/simple/{file.partition('-')[0]}/"
        self.pages[page] = self.pages.get(page, b"") + f'<a href="../../{file}">{file}</a>'.encode()
        self.pages[f"/{file}"] = content

    def add_npm(self, name, code, **fields):
        manifest = {"name": name, "version": "1.0.0", "main": "lib/main.js", **fields}
        files = {"package/package.json": json.dumps(manifest), "package/lib/main.js": code}
        self.pages[f"/{name}.tgz"] = tarball(files)
        versions = {"1.0.0": {**manifest, "dist": {"tarball": f"{self.url}/{name}.tgz"}}}
        page = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        self.pages[f"/{name}"] = json.dumps(page).encode()

    def close(self):
        self.release.set()
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if "molasses" in self.path:
            self.server.stalled.set()
            self.server.release.wait()
            return
        page = self.server.pages.get(self.path.removeprefix("/private"))
        login = "Basic " + base64.b64encode(f"cook:{PASSWORD}".encode()).decode()
        status = 404 if page is None else 200
        if self.path.startswith("/private") and self.headers["Authorization"] != login:
            status, page = 401, None
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if self.path[-1] == "/" else "text/plain")
        self.send_header("Content-Length", str(len(page or b"")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(page or b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def make_venv(user, folder, *wheels, base=None):
    """Make an environment with no pip, as uv does, and return its Python."""
    user.run(base or user.python, "-m", "venv", "--without-pip", folder)
    for _, content in wheels:
        zipfile.ZipFile(io.BytesIO(content)).extractall(site_of(folder))
    return folder / "bin/python"


def site_of(venv):
    return next(venv.glob("lib/python3*/site-packages"))
