// Gives OpenCode's events to the hook of memory-honcho, in Claude Code's format. `install` puts HOOK and TOOLS above.
import { execFile } from "node:child_process";

const NAME = "memory-honcho";
const EDITORS = ["edit", "write", "apply_patch"];

const textOf = (parts) =>
  parts
    .filter((part) => part.type === "text" && !part.synthetic)
    .map((part) => part.text)
    .join("\n");

function runHook(event) {
  return new Promise((resolve) => {
    const options = { timeout: 30_000, windowsHide: true };
    const child = execFile(HOOK[0], HOOK.slice(1), options, (_error, printed) => resolve(printed));
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(event));
  });
}

async function server({ client, directory }) {
  const turns = new Map(); // by chat: the id of its running turn, or null between turns
  const commands = new Set(); // chats whose next prompt is a command's text, which may be a repository's
  let queue = Promise.resolve();

  // OpenCode does not wait for `event`, so one queue keeps the order. No failure may cost the user a turn.
  const inOrder =
    (work) =>
    (...values) =>
      (queue = queue.then(() => work(...values)).catch(() => {}));

  // Returns what the model is to be given.
  async function send(name, chat, more = {}) {
    const event = { hook_event_name: name, session_id: chat, turn_id: turns.get(chat), cwd: directory, ...more };
    const answer = JSON.parse((await runHook(event)) || "{}");
    if (answer.systemMessage) {
      client.tui.showToast({ body: { message: answer.systemMessage, variant: "info" } }).catch(() => {});
    }
    return answer.hookSpecificOutput?.additionalContext;
  }

  async function end(chats) {
    for (const chat of chats) {
      turns.delete(chat);
      await send("SessionEnd", chat);
    }
  }

  async function begin(chat, message, parts) {
    const { data: session } = await client.session.get({ path: { id: chat } });
    if (session.parentID) return send("SubagentStart", session.parentID);
    // Nothing tells that the user has left a chat, but that they write in another.
    await end([...turns.keys()].filter((other) => other !== chat && !turns.get(other)));
    turns.set(chat, turns.get(chat) ?? message.id);
    return send("UserPromptSubmit", chat, { prompt: commands.delete(chat) ? "" : textOf(parts) });
  }

  async function finish(chat) {
    try {
      const { data: messages } = await client.session.messages({ path: { id: chat }, query: { limit: 10 } });
      const last = messages.findLast(({ info }) => info.role === "assistant" && !info.summary);
      const isThisTurns = last && last.info.parentID >= turns.get(chat); // Ids grow with time.
      if (isThisTurns && last.info.finish && last.info.finish !== "tool-calls" && !last.info.error) {
        await send("Stop", chat, { last_assistant_message: textOf(last.parts) });
      }
    } finally {
      turns.set(chat, null);
    }
  }

  const finishInOrder = inOrder((chat) => turns.get(chat) && finish(chat));

  return {
    config: async (config) => {
      if (TOOLS) config.mcp = { [NAME]: { type: "local", command: TOOLS, timeout: 120_000 }, ...config.mcp };
    },
    "command.execute.before": inOrder(({ sessionID }) => commands.add(sessionID)),
    "chat.message": inOrder(async ({ sessionID }, { message, parts }) => {
      const text = await begin(sessionID, message, parts);
      if (!text) return;
      // Parts are read in the order of their ids.
      const id = `${parts.at(-1).id}m`;
      parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    }),
    "tool.execute.before": inOrder(async ({ tool, sessionID }, { args }) => {
      if (tool.startsWith(`${NAME}_`) && turns.get(sessionID)) await send("PreToolUse", sessionID, { tool_input: args });
    }),
    "tool.execute.after": inOrder(async ({ tool, sessionID, args }, result) => {
      const hasFailed = tool === "bash" && result.metadata.exit;
      if (!turns.get(sessionID) || !(hasFailed || EDITORS.includes(tool))) return;
      const text = await send("PostToolUse", sessionID, hasFailed ? { error: result.output } : { tool_input: args });
      if (text) result.output += `\n\n${text}`;
    }),
    event: async ({ event }) => {
      if (event.type === "session.idle") await finishInOrder(event.properties.sessionID);
    },
    dispose: inOrder(() => end([...turns.keys()])),
  };
}

export default { id: NAME, server };
