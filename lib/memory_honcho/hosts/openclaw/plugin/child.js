// The Python child: started on first use, replaced when it dies or hangs, and never waited for without a limit.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const MAX_UNSTORED_TURNS = 1000;
const MAX_STORE_ATTEMPTS = 3;

export const LIMITS = {
  startMs: 3000, // added once, to the turns that find the child still starting
  marginMs: 150, // added to recall_wait_ms, which the child keeps to by itself
  storeMs: 1000,
  toolMs: 300_000,
  silenceMs: 30_000, // a child that owes a recall or a store for this long is replaced
  retryMs: 5000,
};

// The promise's value, or undefined once the time is up or the signal has fired.
function within(ms, promise, signal) {
  return new Promise((resolve) => {
    const end = (value) => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", giveUp);
      resolve(value);
    };
    const giveUp = () => end(undefined);
    const timer = setTimeout(giveUp, Math.max(ms, 0));
    signal?.addEventListener("abort", giveUp);
    promise.then(end);
  });
}

export class Child {
  #pending = new Map();
  #lastId = 0;
  #running;
  #notBefore = 0;
  #waitMs = 800;
  #failing = false;
  complete; // OpenClaw's model: takes { agent, system, prompt, ms }, and resolves to { text, tokens }

  constructor(command, warn, limits = LIMITS) {
    Object.assign(this, { command, warn, limits });
  }

  async recall(request) {
    const running = this.start();
    if (!running) return undefined;
    const reply = this.#send({ method: "recall", ...request });
    if (!running.isReady) await within(running.startedAt + this.limits.startMs - performance.now(), running.ready);
    return within(this.#waitMs + this.limits.marginMs, reply);
  }

  async tool(request, signal) {
    if (signal?.aborted || !this.start()) return undefined;
    return within(this.limits.toolMs, this.#send({ method: "tool", ...request }), signal);
  }

  // A turn stays here until a child confirms it. Its id makes a second attempt harmless.
  async store(request) {
    if (this.#pending.size >= MAX_UNSTORED_TURNS) {
      this.warn("Memory: a turn was lost, as too many are waiting for the Python child.");
      return undefined;
    }
    this.start();
    const reply = this.#send({ method: "store", ...request });
    return this.#running && within(this.limits.storeMs, reply);
  }

  start() {
    if (this.#running || performance.now() < this.#notBefore) return this.#running;
    const running = (this.#running = { startedAt: performance.now() });
    running.ready = new Promise((resolve) => (running.announce = resolve));
    try {
      // Its standard error is dropped, since a traceback could quote a chat. It keeps its own log.
      const [program, ...args] = this.command;
      const child = (running.child = spawn(program, args, { stdio: ["pipe", "pipe", "ignore"], windowsHide: true }));
      child.on("error", (error) => this.#ended(running, error.code));
      child.on("close", (code, signal) => this.#ended(running, signal ?? `exit code ${code}`));
      child.stdin.on("error", () => {}); // "close" follows.
      createInterface({ input: child.stdout }).on("line", (line) => this.#receive(running, line));
      for (const handle of [child, child.stdin, child.stdout]) handle.unref?.();
      for (const entry of this.#pending.values()) this.#write(entry);
    } catch (error) {
      this.#ended(running, error.code);
    }
    return this.#running;
  }

  // The child stores what it has been sent, and exits.
  async stop() {
    const running = this.#running;
    if (!running) return;
    running.stopping = true;
    running.child.stdin.end();
    await within(this.limits.startMs, new Promise((resolve) => running.child.once("close", resolve)));
  }

  #send(request) {
    return new Promise((resolve) => {
      const entry = { request: { id: ++this.#lastId, ...request }, resolve, attempts: 0 };
      this.#pending.set(this.#lastId, entry);
      this.#write(entry);
    });
  }

  #write(entry) {
    const child = this.#running?.child;
    if (!child) return;
    child.stdin.write(`${JSON.stringify(entry.request)}\n`);
    if (entry.request.method === "tool") return;
    entry.watchdog = setTimeout(() => child.kill("SIGKILL"), this.#waitMs + this.limits.silenceMs).unref();
  }

  #receive(running, line) {
    let reply;
    try {
      reply = JSON.parse(line);
    } catch {
      return;
    }
    if (!reply?.waitMs) return;
    this.#waitMs = reply.waitMs;
    if (this.#failing) this.warn("Memory: the Python child is running again.");
    this.#failing = false;
    running.isReady = true;
    running.announce();
    for (const notice of reply.notices ?? []) this.warn(notice);
    if (reply.complete) this.#lendModel(running, reply.complete);
    this.#settle(reply.id, reply.result);
  }

  async #lendModel({ child }, request) {
    const answer = { method: "completed", call: request.call };
    try {
      Object.assign(answer, await this.complete(request));
    } catch (error) {
      answer.code = error?.code;
      this.warn(`Memory: OpenClaw's model could not be asked (${error?.code ?? error?.status ?? error?.name}).`);
    }
    if (child.stdin.writable) child.stdin.write(`${JSON.stringify(answer)}\n`);
  }

  #settle(id, result) {
    const entry = this.#pending.get(id);
    this.#pending.delete(id);
    clearTimeout(entry?.watchdog);
    entry?.resolve(result);
  }

  #ended(running, cause) {
    if (this.#running !== running) return;
    this.#running = undefined;
    running.announce();
    let blamed = !running.isReady;
    for (const [id, entry] of this.#pending) {
      clearTimeout(entry.watchdog);
      if (entry.request.method !== "store") this.#settle(id);
      else if (!blamed) {
        blamed = true; // Turns are stored in order, so only the oldest can have been the cause.
        if (++entry.attempts < MAX_STORE_ATTEMPTS) continue;
        this.warn("Memory: a turn was lost, as the Python child kept failing on it.");
        this.#settle(id);
      }
    }
    if (running.stopping) return;
    const fix = "Run `memory-honcho doctor`.";
    if (!this.#failing) this.warn(`Memory: the Python child stopped (${cause}). ${fix}`);
    this.#failing = true;
    const delay = running.isReady ? 0 : this.limits.retryMs;
    this.#notBefore = performance.now() + delay;
    setTimeout(() => {
      this.#notBefore = 0;
      if (this.#pending.size) this.start();
    }, delay).unref();
  }
}
