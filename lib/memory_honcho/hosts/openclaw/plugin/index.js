// Passes OpenClaw's hooks and tool calls to the Python child, which makes every decision.
import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { Child } from "./child.js";
import installed from "./installed.js"; // written by `memory-honcho install`

const MAX_MESSAGES = 400; // enough for the longest tool loop
const END_CHARS = 5000; // more than the child reads, so that it makes the cut
const MAX_OPEN_RUNS = 1000;
const CONTEXT = [
  ...["runId", "agentId", "sessionKey", "sessionId", "workspaceDir"],
  ...["channel", "chatId", "senderId", "trigger", "inputProvenance"],
];
const SENT = ["action", "message", "channel", "target", "targets", "to", "channelId", "dryRun"];
const UNAVAILABLE = { error: "Memory is not running, so this says nothing about what is known." };

const pick = (object, names) => Object.fromEntries(names.map((name) => [name, object?.[name]]));
const sessionOf = (ctx) => ctx?.sessionId ?? ctx?.sessionKey;

// OpenClaw loads a fresh copy of this file several times in one process. All copies share one child.
function shared(api) {
  const key = Symbol.for(`memory-honcho ${JSON.stringify(installed.command)}`);
  const warn = (line) => {
    try {
      globalThis[key].logger.warn(line);
    } catch {
      // This runs outside any hook, where an error from a retired copy's logger would end the gateway.
    }
  };
  globalThis[key] ??= { child: new Child(installed.command, warn), runs: new Map() };
  return Object.assign(globalThis[key], { logger: api.logger });
}

// Only what decides who shares a session: the rest of the configuration holds secrets.
function routing(api) {
  const config = api.runtime?.config?.current?.() ?? api.config ?? {};
  const channels = Object.entries(config.channels ?? {}).map(([name, one]) => [name, pick(one, ["enabled"])]);
  // With this flag the gateway also opens channels that only its variables name.
  if (process.argv.some((flag) => /^--(dev-)?ambient-channels$/.test(flag))) channels.push(["ambient", {}]);
  return {
    session: pick(config.session, ["scope", "dmScope", "groupScope", "mainKey"]),
    bindings: (config.bindings ?? []).map((binding) => pick(binding, ["session"])),
    channels: Object.fromEntries(channels),
    gateway: {
      auth: pick(config.gateway?.auth, ["mode", "allowTailscale"]),
      tailscale: pick(config.gateway?.tailscale, ["mode"]),
      roles: Boolean(config.gateway?.roles),
    },
  };
}

// A call with how it ended, the paths that it edited and the two ends of its output; nothing that it wrote to a file.
function slimCall(call, result) {
  const given = call.arguments ?? {};
  const texts = Array.isArray(result.content) ? result.content.map((part) => part?.text ?? "") : [];
  const output = texts.join("\n");
  const patched = [...String(given.input ?? "").matchAll(/^\*\*\* \w+ File: (.+)/gm)].map((found) => found[1]);
  return {
    name: call.name,
    arguments: pick(given, ["command", "forget_ids", "delete_id"]),
    paths: [given.path ?? given.file_path, ...patched].filter((path) => typeof path === "string"),
    worked: !result.isError,
    exitCode: result.details?.exitCode,
    output: output.length > 2 * END_CHARS ? `${output.slice(0, END_CHARS)}\n${output.slice(-END_CHARS)}` : output,
  };
}

// Text, the kinds of attachments, and the calls that have ended; no thinking or image data.
function slim({ role, content, timestamp, stopReason }, results) {
  const parts = (Array.isArray(content) ? content : [{ type: "text", text: content }]).flatMap((part) => {
    if (part?.type === "text") return typeof part.text === "string" ? [part.text] : [];
    return role === "user" ? [pick(part, ["type", "mimeType"])] : [];
  });
  const ended = Array.isArray(content) ? content.filter((part) => part?.name && results.has(part.id)) : [];
  const sending = ended.filter((call) => call.name === "message" && !results.get(call.id).isError);
  const sent = sending.map((call) => pick(call.arguments, SENT));
  const calls = ended.map((call) => slimCall(call, results.get(call.id)));
  return { role, content: parts, timestamp, stopReason, sent, calls };
}

// OpenClaw lends its model only within a scope that is still open: the gateway's, or else the running turn's.
function modelOf(api) {
  const inScope = AsyncLocalStorage.snapshot();
  return async ({ agent, system, prompt, ms }) => {
    const request = {
      agentId: agent || undefined,
      systemPrompt: system,
      messages: [{ role: "user", content: prompt }],
      reasoning: "low",
      purpose: "memory learning",
      signal: AbortSignal.timeout(ms),
    };
    const { text, usage, stopReason } = await inScope(() => api.runtime.llm.complete(request));
    // A provider's failure comes back as an empty reply.
    if (["error", "aborted"].includes(stopReason)) throw Object.assign(new Error(stopReason), { code: stopReason });
    return { text: text ?? "", tokens: usage?.totalTokens };
  };
}

function register(api) {
  const state = shared(api);
  const { child, runs } = state;

  api.on("before_prompt_build", (event, ctx) => {
    if (!state.inGateway) child.complete = modelOf(api);
    const run = { context: pick(ctx, CONTEXT), prompt: event.currentUserMessage ?? event.prompt ?? "" };
    runs.delete(sessionOf(ctx));
    runs.set(sessionOf(ctx), { ...run, began: Date.now() });
    if (runs.size > MAX_OPEN_RUNS) runs.delete(runs.keys().next().value);
    return child.recall({ ...run, config: routing(api) });
  });

  api.on("agent_end", async (event, ctx) => {
    const open = runs.get(sessionOf(ctx));
    const run = open?.context.runId === ctx?.runId ? open : undefined;
    if (!event.success) return;
    if (run) runs.delete(sessionOf(ctx));
    const spoken = (event.messages ?? []).filter((message) => ["user", "assistant"].includes(message?.role));
    // Only this run's, since the chat's outputs may come to megabytes.
    const answers = (event.messages ?? []).filter((message) => message?.role === "toolResult");
    const latest = answers.filter((result) => !(result.timestamp < run?.began));
    const results = new Map(latest.map((result) => [result.toolCallId, result]));
    await child.store({
      context: run?.context ?? pick(ctx, CONTEXT),
      config: routing(api),
      prompt: run?.prompt ?? "",
      turn: ctx?.runId ?? event.runId ?? randomUUID(),
      messages: spoken.slice(-MAX_MESSAGES).map((message) => slim(message, results)),
    });
  });

  api.on("gateway_start", () => {
    state.inGateway = true;
    child.complete = modelOf(api);
    child.start();
  });
  api.on("gateway_stop", () => child.stop());

  // A tool's own context cannot tell a heartbeat from the operator, so a call belongs to its session's open run.
  async function call(ctx, name, args, signal) {
    const open = runs.get(sessionOf(ctx))?.context;
    const context = open && (!ctx.requesterSenderId || ctx.requesterSenderId === open.senderId) ? open : {};
    const result = (await child.tool({ context, config: routing(api), name, arguments: args }, signal)) ?? UNAVAILABLE;
    return { content: [{ type: "text", text: JSON.stringify(result) }], details: result };
  }

  if (!installed.tools.length) return;
  api.registerTool(
    (ctx) =>
      installed.tools.map((tool) => ({
        ...tool,
        label: tool.name,
        catalogMode: "direct-only", // or Tool Search hides its schema
        execute: (_id, args, signal) => call(ctx, tool.name, args, signal),
      })),
    { names: installed.tools.map((tool) => tool.name) },
  );
}

export default { id: installed.id, register };
