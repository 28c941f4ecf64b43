"""A real JupyterHub with two users, whose kernels are local or behind `serve` as a gateway."""

import json
import secrets
import uuid
from contextlib import closing

import pytest
import requests
import websocket

from support import NODE_NEWEST, ROOT, VENV_BIN, assert_gone, descendants, free_port, wait_for

pytestmark = pytest.mark.xdist_group("jupyterhub")

NAMES = ["user1", "user2"]

# Every server runs under one account here, so only the boxes keep the users' cells apart.
CONFIG = """
c.JupyterHub.bind_url = "http://127.0.0.1:{port}"
c.JupyterHub.hub_bind_url = "http://127.0.0.1:{hub_port}"
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{proxy_port}"
c.ConfigurableHTTPProxy.command = {proxy!r}
c.JupyterHub.authenticator_class = "null"
c.JupyterHub.allow_named_servers = True
c.JupyterHub.services = [{{"name": "test", "api_token": {token!r}}}]
c.JupyterHub.load_roles = [
    {{"name": "test", "services": ["test"], "scopes": ["admin:users", "admin:servers", "tokens"]}}
]
c.JupyterHub.spawner_class = "simple"
c.SimpleLocalProcessSpawner.home_dir_template = "{homes}/{{username}}"
c.Spawner.notebook_dir = "{homes}/{{username}}/notebooks"
c.Spawner.args = ["--allow-root"]
c.Spawner.start_timeout = c.Spawner.http_timeout = 200
c.Spawner.env_keep = ["PATH", "TMPDIR"]
c.Spawner.environment = {{
    "JUPYTER_PATH": "{prefix}/share/jupyter",
    "JUPYTERHUB_SINGLEUSER_APP": "jupyter_server",
}}

def use_gateway(spawner):
    if spawner.name == "gateway":
        spawner.environment = {{
            **spawner.environment,
            "JUPYTER_GATEWAY_URL": "http://127.0.0.1:{gateway_port}",
            "JUPYTER_GATEWAY_AUTH_TOKEN": {gateway_token!r},
        }}

c.Spawner.pre_spawn_hook = use_gateway
"""


class Client:
    def __init__(self, url, token):
        self.url, self.headers = url, {"Authorization": f"token {token}"}

    def request(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, self.url + path, headers=self.headers, **options)

    def call(self, method, path, body=None):
        response = self.request(method, path, json=body, timeout=200)
        assert response.ok, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def is_up(self, path):
        try:
            return self.request("GET", path, timeout=60).ok
        except requests.ConnectionError:
            return False


class Notebook:
    """A session on a user's server, as JupyterLab opens one."""

    def __init__(self, server, kernel):
        body = {"path": f"{kernel}.ipynb", "type": "notebook", "kernel": {"name": kernel}}
        session = server.call("POST", "api/sessions", body)
        self.server, self.path = server, f"api/kernels/{session['kernel']['id']}"
        url = f"ws{server.url[4:]}{self.path}/channels?session_id={uuid.uuid4()}"
        self.socket = websocket.create_connection(url, header=server.headers, timeout=120)

    def run(self, code, on_stream=None):
        """Return what the cell printed, then its value or the name of its error."""
        header = {"msg_id": str(uuid.uuid4()), "msg_type": "execute_request", "version": "5.3"}
        header |= {"session": "test", "username": "test", "date": "2026-01-01T00:00:00Z"}
        content = {"code": code, "silent": False, "stop_on_error": False}
        request = {"header": header, "parent_header": {}, "metadata": {}, "content": content}
        self.socket.send(json.dumps({**request, "channel": "shell"}))
        text = ""
        while True:
            message = json.loads(self.socket.recv())
            if message["parent_header"].get("msg_id") != header["msg_id"]:
                continue
            match message["header"]["msg_type"], message["content"]:
                case "stream", {"text": printed}:
                    text += printed
                    if on_stream and printed.endswith("\n"):
                        on_stream()
                case "execute_result", {"data": {"text/plain": value}}:
                    text += value
                case "error", {"ename": name}:
                    text += name
                case "status", {"execution_state": "idle"}:
                    return text

    def close(self):
        self.socket.close()
        self.server.call("DELETE", self.path)


@pytest.fixture(scope="module")
def hub(module_user):
    user = module_user
    prefix, homes = user.base / "prefix", user.base / "homes"
    user.kern_kernel("install", "--prefix", prefix)
    for name in NAMES:
        (homes / name / "notebooks").mkdir(parents=True)
        (homes / name / "notebooks/mine.txt").write_text(name)

    ports = {key: free_port() for key in ("port", "hub_port", "proxy_port", "gateway_port")}
    tokens = {key: secrets.token_hex() for key in ("token", "gateway_token")}
    proxy = [str(NODE_NEWEST), str(ROOT / "node_modules/.bin/configurable-http-proxy")]
    config = CONFIG.format(**ports, **tokens, proxy=proxy, prefix=prefix, homes=homes)
    (user.work / "jupyterhub_config.py").write_text(config)
    listen = f"127.0.0.1:{ports['gateway_port']}"
    gateway = user.popen(
        user.binary, "serve", "--listen", listen, "--token", tokens["gateway_token"]
    )
    process = user.popen(VENV_BIN / "jupyterhub")

    hub = Client(f"http://127.0.0.1:{ports['port']}/", tokens["token"])
    hub.homes, hub.process, hub.gateway_process = homes, process, gateway
    hub.gateway = Client(f"http://{listen}/", tokens["gateway_token"])
    wait_for(lambda: process.poll() is not None or hub.is_up("hub/api/users"), "the hub", 200)
    hub.call("POST", "hub/api/users", {"usernames": NAMES})
    return hub


def start_servers(hub, server):
    """Start each user's server, and return clients that hold that user's own token."""
    for name in NAMES:
        hub.call("POST", f"hub/api/users/{name}/servers/{server}")
    clients = []
    for name in NAMES:
        model = f"hub/api/users/{name}"
        wait_for(lambda m=model: hub.call("GET", m)["servers"][server]["ready"], "a server", 200)
        token = hub.call("POST", f"{model}/tokens")["token"]
        clients.append(Client(f"{hub.url}user/{name}/{server}/", token))
    return clients


@pytest.mark.parametrize("server", ["local", "gateway"])
@pytest.mark.full
def test_two_users(hub, server):
    one, two = start_servers(hub, server)
    specs = one.call("GET", "api/kernelspecs")["kernelspecs"]
    assert specs["kern-python"]["spec"]["display_name"] == "Python (kern sandbox)"
    logo = specs["kern-python"]["resources"]["logo-64x64"]
    assert Client(hub.url, one.headers["Authorization"][6:]).is_up(logo.lstrip("/"))

    host = hub.gateway_process if server == "gateway" else hub.process
    before = set(descendants(host.pid))
    with (
        closing(Notebook(one, "kern-python")) as first,
        closing(Notebook(two, "kern-python")) as second,
        closing(Notebook(two, "kern-node")) as node,
    ):
        assert first.run("x = 41; open('made.txt', 'w').write('one'); x + 1") == "42"
        assert second.run("x") == "NameError"
        assert second.run("x = 2; open('made.txt')") == "FileNotFoundError"
        assert node.run("[1, 2, 3].length") == "3"
        theirs = hub.homes / NAMES[0] / "notebooks"
        assert second.run(f"open('{theirs}/mine.txt')").startswith("FileNotFoundError[kern-kernel")
        assert second.run("import os; [k for k in os.environ if 'TOKEN' in k]") == "[]"
        assert Client(one.url, two.headers["Authorization"][6:]).request(
            "GET", first.path, allow_redirects=False
        ).status_code in (403, 404)
        if server == "local":
            assert second.run("print(open('mine.txt').read())") == "user2\n"
            assert (theirs / "made.txt").read_text() == "one"
        else:
            assert len(hub.gateway.call("GET", "api/kernels")) == 3

        def interrupt():
            one.call("POST", f"{first.path}/interrupt")

        sleeper = "import time; print('up', flush=True); time.sleep(100)"
        assert first.run(sleeper, interrupt) == "up\nKeyboardInterrupt"
        assert first.run("x") == "41"
        boxes = set(descendants(host.pid)) - before
        assert first.run("%%kern timeout=1s\nwhile True: pass") == "SandboxTimeout"
        assert second.run("x") == "2"

    for name in NAMES:
        hub.call("DELETE", f"hub/api/users/{name}/servers/{server}")
    if server == "local":
        assert_gone(boxes)
    else:
        assert hub.gateway.call("GET", "api/kernels") == []
