package jupyter_test

import (
	"testing"

	"github.com/kern-kernel/kern-kernel/internal/wiretest"
)

// echoTarget registers a target whose comms record what they get in `heard`, and send it back.
const echoTarget = `import asyncio, comm
heard = []
def opened(c, _):
    def echo(msg):
        heard.append(msg['content']['data']['n'])
        c.send(msg['content']['data'], metadata={'from': 'box'}, buffers=msg['buffers'])
    c.on_msg(echo)
comm.get_comm_manager().register_target('echo', opened)
`

func commOpen(id, target string) *message {
	return wiretest.New("comm_open", fields{"comm_id": id, "target_name": target, "data": fields{}})
}

func commMsg(n int) *message {
	return wiretest.New("comm_msg", fields{"comm_id": "c", "data": fields{"n": n}})
}

func startEcho(t *testing.T) *frontEnd {
	f := startPlain(t)
	// Sent together: the comm must not overtake the cell that registers its target.
	f.shell.Send(cell(echoTarget))
	same(t, f.finish(f.shell.Send(commOpen("c", "echo"))).kinds(), "")
	return f
}

func (f *frontEnd) comms(target string) any {
	return f.ask("comm_info_request", fields{"target_name": target}).reply["comms"]
}

func TestCommsFromEitherSide(t *testing.T) {
	f := startEcho(t)
	request := commMsg(1)
	request.Buffers = [][]byte{{0, 255}, {}}
	echo := f.finish(f.shell.Send(request)).find("comm_msg")
	same(t, []any{echo.Content, echo.Metadata, echo.Buffers}, []any{request.Content, fields{"from": "box"}, request.Buffers})

	opened := f.run("own = comm.create_comm(target_name='box', comm_id='b', data={'a': 1})").find("comm_open")
	same(t, opened.Content, fields{"comm_id": "b", "target_name": "box", "data": fields{"a": 1}})
	same(t, f.finish(f.shell.Send(commOpen("x", "missing"))).find("comm_close").Content, fields{"comm_id": "x", "data": fields{}})
	same(t, f.comms(""), fields{"b": fields{"target_name": "box"}, "c": fields{"target_name": "echo"}})
	same(t, f.comms("box"), fields{"b": fields{"target_name": "box"}})

	f.ask("comm_close", fields{"comm_id": "c"})
	same(t, f.run("own.close()").find("comm_close").Content, fields{"comm_id": "b", "data": fields{}})
	same(t, f.comms(""), fields{})
}

func TestCommDataNeedNotBeAnObject(t *testing.T) {
	f := startPlain(t)
	f.run("import comm\nc = comm.create_comm(comm_id='c')\nc.on_msg(lambda m: print(repr(m['content']['data'])))")
	for data, seen := range map[any]string{"text": "'text'\n", nil: "{}\n"} {
		same(t, f.ask("comm_msg", fields{"comm_id": "c", "data": data}).text("stdout"), seen)
	}
}

func TestCommsAreServedWhileACellAwaits(t *testing.T) {
	f := startEcho(t)
	waiting := f.shell.Send(cell("while len(heard) < 2: await asyncio.sleep(0.001)\nheard"))
	query := f.shell.Send(wiretest.New("is_complete_request", fields{"code": "1"}))
	same(t, f.finish(f.shell.Send(commMsg(1))).kinds(), "comm_msg")
	f.shell.Send(commMsg(2))
	same(t, f.finish(waiting).result(), "[1, 2]")
	same(t, f.finish(query).reply["status"], "complete")
}

func TestCommsPassWaitingCellsToReachOneThatAwaits(t *testing.T) {
	f := startEcho(t)
	f.run("async def until(n):\n    while len(heard) < n: await asyncio.sleep(0.001)\n    yield\n" +
		"import contextlib\nonce = contextlib.asynccontextmanager(until)")
	for n, code := range []string{"await until(1).__anext__()", "async for _ in until(2): pass", "async with once(3): pass"} {
		awaiting, next := f.shell.Send(cell(code)), f.shell.Send(cell("heard[-1]"))
		f.shell.Send(commMsg(n))
		same(t, f.finish(awaiting).reply["status"], "ok")
		same(t, f.finish(next).result(), n)
	}
}

func TestCommsKeepTheirPlaceAmongCellsThatDoNotAwait(t *testing.T) {
	f := startEcho(t)
	running := f.block("list(heard)")
	f.shell.Send(commMsg(1))
	f.shell.Send(commMsg(2))
	between := f.shell.Send(cell("time.sleep(0.05)\nlist(heard)"))
	other := f.shell.Send(cell("list(heard)"))
	f.shell.Send(commMsg(3))
	last := f.shell.Send(cell("heard"))
	f.sync()
	f.openGate()
	var results []any
	for _, request := range []*message{running, between, other, last} {
		results = append(results, f.finish(request).result())
	}
	same(t, results, []string{"[]", "[1, 2]", "[1, 2]", "[1, 2, 3]"})
}

func TestCommsAreClosedWhenTheirInterpreterDies(t *testing.T) {
	f := startEcho(t)
	dying := f.block("os.abort()")
	pending := f.shell.Send(commMsg(1))
	f.await(pending, "busy")
	f.openGate()
	e := f.finish(dying)
	same(t, []any{e.reply["ename"], e.find("comm_close").Content["comm_id"]}, []any{"InterpreterDied", "c"})
	same(t, f.finish(pending).kinds(), "")
	same(t, f.comms(""), fields{})
	same(t, f.run("1").result(), "1")
}
