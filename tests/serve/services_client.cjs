// Drives a server with JupyterLab's own client library: node services_client.cjs URL TOKEN v1|legacy
// It prints the name of each step that passes.

const assert = require("node:assert/strict");
const services = require("@jupyterlab/services");
const WS = require("ws");

const [baseUrl, token, framing] = process.argv.slice(2);

let socket;
class TrackedSocket extends WS {
  constructor(url, protocols) {
    super(url, framing === "v1" ? protocols : []);
    socket = this;
  }
}
const serverSettings = services.ServerConnection.makeSettings({
  baseUrl,
  wsUrl: baseUrl.replace("http", "ws"),
  token,
  appendToken: true,
  WebSocket: TrackedSocket,
});

async function run(kernel, code, { onText, onPrompt } = {}) {
  const seen = { text: "", states: [], values: [] };
  const future = kernel.requestExecute({ code, allow_stdin: true });
  future.onIOPub = ({ content }) => {
    if (content.text) seen.text += content.text;
    if (content.text) onText?.(seen.text);
    if (content.execution_state) seen.states.push(content.execution_state);
    if (content.data?.["text/plain"]) seen.values.push(content.data["text/plain"]);
  };
  future.onStdin = (message) => kernel.sendInputReply({ status: "ok", value: onPrompt(message.content) }, message.header);
  return { reply: (await future.done).content, ...seen };
}

const steps = {
  async execute(kernel) {
    assert.equal((await kernel.info).language_info.name, "python");
    assert.equal(socket.protocol, framing === "v1" ? "v1.kernel.websocket.jupyter.org" : "");
    const { text, values, reply } = await run(kernel, "kept = 6 * 7; print('héllo'); kept");
    assert.deepEqual([text, values, reply.status], ["héllo\n", ["42"], "ok"]);
    const completion = await kernel.requestComplete({ code: "kep", cursor_pos: 3 });
    assert.deepEqual(completion.content.matches, ["kept"]);
  },

  async stdin(kernel) {
    const { values } = await run(kernel, "input('Name? ')", { onPrompt: ({ prompt }) => prompt + "Ada" });
    assert.deepEqual(values, ["'Name? Ada'"]);
  },

  async comms(kernel) {
    const bytes = (message) => message.buffers.map((b) => [...new Uint8Array(b.buffer ?? b, b.byteOffset, b.byteLength)]);
    const opened = new Promise((resolve) => kernel.registerCommTarget("mirror", (comm, message) => resolve([comm, message])));
    await run(kernel, `import comm
c = comm.create_comm("mirror", buffers=[b"\\xff\\x00"])
c.on_msg(lambda m: c.send(m["content"]["data"], buffers=[bytes(b)[::-1] for b in m["buffers"]]))`);
    const [comm, open] = await opened;
    assert.deepEqual(bytes(open), [[255, 0]]);
    const answered = new Promise((resolve) => (comm.onMsg = resolve));
    await comm.send({ n: 1 }, {}, [Uint8Array.of(0, 128, 254), Uint8Array.of(7)]).done;
    const answer = await answered;
    assert.deepEqual([answer.content.data, bytes(answer)], [{ n: 1 }, [[254, 128, 0], [7]]]);
  },

  async interrupt(kernel) {
    const code = "import time; print('begun', end=''); time.sleep(300)";
    const { reply } = await run(kernel, code, { onText: () => kernel.interrupt() });
    assert.equal(reply.ename, "KeyboardInterrupt");
    assert.deepEqual((await run(kernel, "kept")).values, ["42"]);
  },

  async reconnect(kernel) {
    // The library redials by itself after a cut, and on request.
    const cuts = [() => socket.terminate(), () => kernel.reconnect()];
    const onText = () => cuts.length > 0 && setImmediate(cuts.shift());
    const { text, states, reply } = await run(kernel, "for i in range(200): print(i); time.sleep(0.004)", { onText });
    assert.equal(text, Array.from({ length: 200 }, (_, i) => `${i}\n`).join(""));
    assert.deepEqual([states, reply.status, cuts.length], [["busy", "idle"], "ok", 0]);
  },

  async restart(kernel) {
    const { id } = kernel;
    await kernel.restart();
    const { reply } = await run(kernel, "kept");
    assert.deepEqual([reply.ename, reply.execution_count, kernel.id], ["NameError", 1, id]);
  },

  async crash(kernel) {
    assert.equal((await run(kernel, "import os; os._exit(3)")).reply.ename, "InterpreterDied");
    assert.deepEqual((await run(kernel, "1 + 1")).values, ["2"]);
  },
};

async function main() {
  const specs = await services.KernelSpecAPI.getSpecs(serverSettings);
  assert.deepEqual(Object.keys(specs.kernelspecs).sort(), ["kern-bash", "kern-node", "kern-python"]);
  const kernelManager = new services.KernelManager({ serverSettings });
  const sessions = new services.SessionManager({ serverSettings, kernelManager });
  const session = await sessions.startNew({ path: "a.ipynb", name: "a", type: "notebook", kernel: { name: specs.default } });
  for (const [name, step] of Object.entries(steps)) {
    await step(session.kernel);
    console.log(`passed ${name}`);
  }
  await session.changeKernel({ name: "kern-node" });
  assert.deepEqual((await run(session.kernel, "[1, 2].length")).values, ["2"]);
  await session.shutdown();
  assert.deepEqual(await services.KernelAPI.listRunning(serverSettings), []);
  console.log("passed sessions");
}

main().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
