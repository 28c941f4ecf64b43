"""Speaks Jupyter's debug protocol through a stock client, as JupyterLab does."""

import itertools

from stock_client import FrontEnd


class Debugger(FrontEnd):
    CLIENT = "jupyterlab"

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self._numbers, self._events_read = itertools.count(), 0

    def on_control(self, msg_type, content=None):
        message = self.client.session.msg(msg_type, content or {})
        self.client.control_channel.send(message)
        return self.finish(message["msg_id"], "control").reply

    def respond(self, command, **arguments):
        seq = next(self._numbers)
        request = {"type": "request", "seq": seq, "command": command, "arguments": arguments}
        response = self.on_control("debug_request", request)
        assert (response["request_seq"], response["command"]) == (seq, command)
        return response

    def ask(self, command, **arguments):
        response = self.respond(command, **arguments)
        assert response["success"], response
        return response["body"]

    def refusal(self, command, **arguments):
        response = self.respond(command, **arguments)
        assert not response["success"], response
        return response["message"]

    def event(self, *names):
        """Return the next event that has one of the names."""

        def is_wanted(message):
            return (
                message["msg_type"] == "debug_event"
                and message["content"]["event"] in names
                and self._published.index(message) >= self._events_read
            )

        message = self.wait(None, is_wanted)
        self._events_read = self._published.index(message) + 1
        return message["content"]

    def attach(self, **options):
        capabilities = self.ask("initialize", clientID=self.CLIENT, adapterID="kern")
        self.ask("attach", **options)
        self.event("initialized")
        return capabilities

    def break_in_file(self, path, *lines):
        points = [line if isinstance(line, dict) else {"line": line} for line in lines]
        placed = self.ask("setBreakpoints", source={"path": path}, breakpoints=points)
        assert [(p["verified"], p["line"]) for p in placed["breakpoints"]] == [
            (True, point["line"]) for point in points
        ]

    def break_in_cell(self, code, *lines):
        path = self.ask("dumpCell", code=code)["sourcePath"]
        self.break_in_file(path, *lines)
        return path

    def stop(self):
        """Wait for the code to stop, and return the file and the line."""
        self.stopped = self.event("stopped")["body"]
        self.frames = self.ask("stackTrace", threadId=self.stopped["threadId"])["stackFrames"]
        return self.frames[0]["source"]["path"], self.frames[0]["line"]

    def go(self, command="continue"):
        self.ask(command, threadId=self.stopped["threadId"])

    def step(self, command="next"):
        self.go(command)
        return self.stop()

    def locals(self):
        scope = self.ask("scopes", frameId=self.frames[0]["id"])["scopes"][0]
        return by_name(self.ask("variables", variablesReference=scope["variablesReference"]))

    def evaluate(self, expression):
        frame = self.frames[0]["id"]
        return self.ask("evaluate", expression=expression, frameId=frame, context="repl")["result"]


def by_name(body):
    return {variable["name"]: variable for variable in body["variables"]}
