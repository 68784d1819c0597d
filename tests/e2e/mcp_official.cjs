// The official MCP client as a parent: it spawns a child, corrects it in mid-reply, and waits for its report.

const assert = require("node:assert/strict");
const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

async function main([target, mode, token]) {
  const client = new Client({ name: "official", version: "1" }, { versionNegotiation: { mode } });
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(
    target.startsWith("http")
      ? new StreamableHTTPClientTransport(new URL(target), { requestInit })
      : new StdioClientTransport({ command: target, args: ["mcp"], env: process.env }),
  );
  assert.equal(client.getNegotiatedProtocolVersion() >= "2026", mode === "auto");
  assert.equal((await client.listTools()).tools.length, 5);
  const call = async (name, args, options) =>
    (await client.callTool({ name, arguments: args }, options)).structuredContent;

  const { task_id, child_session_id } = await call("spawn_subagent", { agent_type: "coder", task: "[[child]] Go" });
  const reports = [];
  const onprogress = ({ message }) => reports.push(message);
  let waited;
  do {
    waited = await call("wait_subagents", { timeout_seconds: 0.1 }, { onprogress });
  } while (waited.background_subagents[0].recent_output !== "Wrong way" || reports.length === 0);
  assert.match(reports[0], /^1 running/);

  assert.equal((await call("subagent_followup", { child_session_id, task: "Turn around" })).corrected, true);
  const { results } = await call("wait_subagents", {});
  assert.deepEqual(results.map((outcome) => outcome.result), ["Right way"]);
  assert.equal((await call("check_subagent", { task_id })).status, "CANCELLED");
  assert.equal((await client.callTool({ name: "cancel_subagent", arguments: { task_id: 999 } })).isError, true);
  await client.close();
}

main(process.argv.slice(2));
