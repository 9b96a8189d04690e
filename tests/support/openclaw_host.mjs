// Loads the installed plugin as OpenClaw does, twice, and runs a turn for each JSON line:
// {ctx, say, reply, tool, args, requester, success, repeat}. Without `reply`, the turn only begins.
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const [entry, config] = process.argv.slice(2);
const hooks = {};
const warnings = [];
let factory;
let runs = 0;
for (const copy of ["hooks", "tools"]) {
  (await import(`${pathToFileURL(entry)}?${copy}`)).default.register({
    config: JSON.parse(config),
    logger: { warn: (line) => warnings.push(line) },
    on: (name, handler) => copy === "hooks" && (hooks[name] = handler),
    registerTool: (given) => (factory = given),
  });
}

// A busy machine must not make the first turn miss its recall.
const { LIMITS } = await import(new URL("child.js", pathToFileURL(entry)));
Object.assign(LIMITS, { startMs: 60_000, storeMs: 60_000 });

async function turn({ ctx, say, reply, tool, args, requester, success = true, repeat = 1 }) {
  ctx = { runId: `run${++runs}`, ...ctx };
  const began = performance.now();
  const context = await hooks.before_prompt_build({ prompt: say, messages: [] }, ctx);
  const recallMs = performance.now() - began;
  const tools = factory?.({ sessionId: ctx.sessionId, requesterSenderId: requester ?? ctx.senderId }) ?? [];
  const result = await tools.find(({ name }) => name === tool)?.execute("call", args);
  const messages = [
    { role: "user", content: say, timestamp: Date.now() },
    { role: "toolResult", content: [{ type: "text", text: "a tool's output" }] },
    { role: "assistant", content: [{ type: "thinking", thinking: "hm" }, { type: "text", text: reply }] },
  ];
  for (let count = 0; reply && count < repeat; count++) await hooks.agent_end({ messages, success }, ctx);
  const answer = result && JSON.parse(result.content[0].text);
  return { context, recallMs, answer, tools: tools.map(({ name }) => name), warnings: warnings.splice(0) };
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await turn(JSON.parse(line))));
}
await hooks.gateway_stop();
