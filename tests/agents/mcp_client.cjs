// Usage: mcp_client.cjs URL TOKEN. The official TypeScript client connects anew for each call.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

async function run(code) {
  const [url, token] = process.argv.slice(2);
  const client = new Client({ name: "test", version: "1" });
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  await client.listTools(); // so that it checks the result against the schema
  const result = await client.callTool({ name: "run_code", arguments: { code } });
  await client.close();
  return result.content[0].text;
}

run("x = 6").then(async () => console.log(await run("x * 7")));
