"""The channels WebSocket: sharing, dropped and stalled clients, and bad frames."""

import json
import random
import socket
import struct

import pytest
import websocket

from support import wait_for
from support.serve import Server, caused_by, state_of, text_of, wait_for_file

pytestmark = pytest.mark.xdist_group("serve_channels")

both_framings = pytest.mark.parametrize("v1", [False, True], ids=["legacy", "v1"])
SMALL_WINDOW = [(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)]


def outline(messages):
    return [state_of(m) or m["type"] for m in messages if m["type"] != "stream"]


def numbered(count):
    return "".join(f"{i}\n" for i in range(count))


@both_framings
def test_clients_share_output_but_not_replies(server, kernel, v1):
    with server.connect(kernel, v1=v1) as asker, server.connect(kernel) as watcher:
        request = asker.execute("print(input('Name? '))", allow_stdin=True)
        prompt = asker.until(lambda m: m["channel"] == "stdin")[-1]
        asker.send("input_reply", {"value": "Åsa"}, "stdin", prompt["header"])
        asked, watched = asker.collect(request), watcher.collect(request)
        assert server.kernel(kernel)["connections"] == 2
    assert text_of(asked) == text_of(watched) == "Åsa\n"
    assert outline(asked) == ["execute_reply", "idle"]
    assert outline(watched) == ["busy", "execute_input", "idle"]


def test_http_cells_share_the_count_and_are_published(server, kernel):
    with server.connect(kernel) as client:
        server.execute(kernel, "print('over HTTP')")
        assert text_of(client.until(lambda m: state_of(m) == "idle")) == "over HTTP\n"
        reply = client.collect(client.execute("pass"))[-2]
    assert reply["content"]["execution_count"] == 2


@both_framings
@pytest.mark.parametrize("leave", ["reset", "close", "hang"])
def test_a_client_that_drops_mid_cell_gets_everything_once(server, kernel, v1, leave):
    """It leaves with lines unread on the wire. The cell ends while it is away."""
    first = server.connect(kernel, v1=v1)
    request = first.execute(
        f"import time\nfor i in range(300): print(i); time.sleep(0.002)\n{wait_for_file('go')}"
        "for i in range(300, 5000): print(i)"
    )
    messages = first.until(lambda m: m["type"] == "stream")
    with server.connect(kernel) as watcher:
        server.put(kernel, "go")
        wait_for(lambda: server.metric("kern_kernel_backlog_bytes") > 0)
        if leave == "reset":
            first.drop()
        elif leave == "close":
            first.ws.send_close()
        watcher.collect(watcher.execute("pass"))

    with server.connect(kernel, first.session, v1=v1) as second:
        messages += second.collect(request)
    first.ws.shutdown()
    assert text_of(messages) == numbered(5000)
    assert outline(m for m in messages if caused_by(m, request)) == [
        "busy",
        "execute_input",
        "execute_reply",
        "idle",
    ]


def test_many_drops_lose_and_repeat_nothing(server, kernel):
    """Each line is its own message, some large, and the client drops while they pour in."""
    chance, client = random.Random(1), server.connect(kernel)
    request = client.execute("for i in range(1500): display([i, 'x' * (i % 100 == 0) * 300_000])")
    messages, drops = [], 0
    while not (messages and caused_by(messages[-1], request) and state_of(messages[-1]) == "idle"):
        messages.append(client.receive())
        if chance.random() < 0.03:
            wait_for(lambda c=client: c.unsent() == 0, "the pongs to leave")
            client.drop()
            client, drops = server.connect(kernel, client.session, v1=drops % 2), drops + 1
    shown = [m["content"]["data"]["text/plain"] for m in messages if m["type"] == "display_data"]
    assert [int(text[1:].split(",")[0]) for text in shown] == list(range(1500))
    assert drops > 20 and outline(messages).count("execute_reply") == 1
    wait_for(lambda: server.metric("kern_kernel_backlog_bytes") == 0, "the backlog to be freed")
    client.drop()


def test_a_prompt_waits_for_its_client_and_for_no_other(server, kernel):
    with server.connect(kernel) as first:
        request = first.execute(f"{wait_for_file('go')}input('Sure? ')", allow_stdin=True)
        first.until(lambda m: m["type"] == "execute_input")
    server.wait_for_connections(kernel, 0)
    server.put(kernel, "go")
    with server.connect(kernel) as stranger, server.connect(kernel, first.session) as second:
        prompt = second.until(lambda m: m["channel"] == "stdin")[-1]
        second.send("input_reply", {"value": "yes"}, "stdin", prompt["header"])
        assert second.collect(request)[0]["content"]["data"] == {"text/plain": "'yes'"}
        assert outline(stranger.collect(request)) == ["execute_result", "idle"]


def test_a_stalled_client_holds_up_nobody(user):
    """120 MB pass a client that reads nothing. Its backlog is bounded, yet keeps its reply."""
    server = Server(user, "--shell", "plain", "--max-output", "4m")
    kernel = server.start_kernel()
    flood = "print('x' * 3_999_999)"
    with (
        server.connect(kernel, sockopt=SMALL_WINDOW) as stalled,
        server.connect(kernel, v1=True) as healthy,
    ):
        own = stalled.execute(flood)
        healthy.collect(own)
        for _ in range(29):
            last = healthy.execute(flood)
            assert len(text_of(healthy.collect(last))) == 4_000_000
            assert server.metric("kern_kernel_backlog_bytes") < (64 + 3 * 4 + 4) << 20
        assert server.metric("kern_kernel_messages_dropped_total") > 0

        with server.connect(kernel, stalled.session, v1=True) as woken:
            messages = woken.until(lambda m: caused_by(m, last) and state_of(m) == "idle")
    own_messages = [m for m in messages if caused_by(m, own)]
    assert outline(own_messages) == ["busy", "execute_input", "execute_reply", "idle"]
    assert "output messages were dropped here" in text_of(own_messages, "stderr")
    assert len(text_of(m for m in messages if caused_by(m, last))) == 4_000_000


def test_a_newer_socket_replaces_the_older(server, kernel):
    with server.connect(kernel) as older, server.connect(kernel, older.session) as newer:
        assert older.receive() is None
        assert text_of(newer.collect(newer.execute("print(1)"))) == "1\n"


@both_framings
def test_bad_frames_are_dropped_and_the_socket_lives(server, kernel, v1):
    frames = [b"", b"{", b"[]", b"\xff" * 9, b"\0\0\0\2\0\0", struct.pack("<3Q", 2, 2**63, 5)]
    frames.append(json.dumps({"header": {"msg_type": "x"}, "channel": "nowhere"}).encode())
    with server.connect(kernel, v1=v1) as client:
        for frame in frames:
            client.ws.send_binary(frame)
        assert text_of(client.collect(client.execute("print('alive')"))) == "alive\n"


def test_a_frame_over_the_limit_closes_only_its_socket(server, kernel):
    with server.connect(kernel) as client:
        client.ws.sock.sendall(b"\x82\xff" + struct.pack(">Q", 2**40) + b"mask")
        opcode, frame = client.ws.recv_data()
    assert (opcode, frame[:2]) == (websocket.ABNF.OPCODE_CLOSE, struct.pack(">H", 1009))
    assert server.execute(kernel, "1")["success"]


def test_other_sites_cannot_connect(server, kernel):
    with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
        server.connect(kernel, origin="http://elsewhere.example")


def test_legacy_buffers_even_in_a_text_frame(user):
    """A gateway forwards a binary frame as text, and must itself be sent no binary frame."""
    server = Server(user, "--shell", "ipython", "--prewarm", "0")
    kernel = server.start_kernel()
    echo = "lambda c, m: c.send({'got': bytes(m['buffers'][0]).hex()}, buffers=m['buffers'])"
    code = f"import comm; comm.get_comm_manager().register_target('echo', {echo})"
    assert server.execute(kernel, code)["success"]
    content = {"comm_id": "c", "target_name": "echo", "data": {}}
    body = json.dumps(
        {"header": {"msg_id": "1", "msg_type": "comm_open"}, "content": content}
    ).encode()
    frame = struct.pack(">3I", 2, 12, 12 + len(body)) + body + b"\xff\x00"

    with (
        server.connect(kernel) as plain,
        server.connect(kernel, header=["User-Agent: Tornado/6"]) as gateway,
    ):
        gateway.ws.send(frame, websocket.ABNF.OPCODE_TEXT)
        seen = [client.until(lambda m: m["type"] == "comm_msg")[-1] for client in (plain, gateway)]
    assert [m["content"]["data"] for m in seen] == [{"got": "ff00"}] * 2
    assert [m["buffers"] for m in seen] == [[b"\xff\x00"], []]

    code = """
channel = comm.create_comm("plots")
picture = {"method": "custom", "content": {"data": '{"type": "binary"}'}}  # as ipympl sends it
for data in (picture, {}, {}):
    channel.send(data, buffers=[b"\\x89P"])
"""
    with server.connect(kernel, header=["User-Agent: Tornado/6"]) as gateway:
        seen = gateway.collect(gateway.execute(code))
    assert [m["buffers"] for m in seen if m["type"] == "comm_msg"] == [[[137, 80]], [], []]
    (note,) = [m["content"]["text"] for m in seen if m["type"] == "stream"]
    assert "binary data was left out" in note


def test_stopping_a_kernel_answers_its_clients(server, kernel):
    with server.connect(kernel) as client:
        request = client.execute(wait_for_file("never"))
        client.until(lambda m: m["type"] == "execute_input")
        server.call("DELETE", f"/api/kernels/{kernel}", 204)
        assert outline(client.collect(request))[-2:] == ["execute_reply", "idle"]
        assert [state_of(m) for m in iter(client.receive, None)] == ["dead"]


def test_shutdown_requests_restart_or_stop_the_kernel(server, kernel):
    server.execute(kernel, "x = 1")
    with server.connect(kernel) as client:
        client.send("shutdown_request", {"restart": True}, "control")
        client.until(lambda m: state_of(m) == "starting")
        assert server.execute(kernel, "x")["error"]["ename"] == "NameError"
        client.send("shutdown_request", {"restart": False}, "control")
        assert outline(iter(client.receive, None))[-3:] == ["shutdown_reply", "idle", "dead"]
    assert server.kernels() == []
