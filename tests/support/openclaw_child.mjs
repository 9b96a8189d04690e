// Runs the plugin's Child against children that misbehave, and prints what came of each case.
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const [source, folder] = process.argv.slice(2);
copyFileSync(source, join(folder, "child.mjs"));
const { Child, LIMITS } = await import(pathToFileURL(join(folder, "child.mjs")));

// It does what a request's `act` says: always, or with `once` only in the first process that meets it.
const ACTOR = `
const fs = require("fs"), [, log] = process.argv, send = (reply) => console.log(JSON.stringify({ ...reply, waitMs: 1 }));
console.log("not JSON"); console.log("null"); send({});
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, act, once, turn } = JSON.parse(line), spent = once && fs.existsSync(log + ".met");
  if (once) fs.writeFileSync(log + ".met", "");
  if (act === "die" && !spent) process.exit(3);
  if (act === "hang" && !spent) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60000);
  if (turn) fs.appendFileSync(log, turn + " ");
  if (act !== "ignore") send({ id, result: process.pid });
});`;
const PATIENT = { ...LIMITS, startMs: 60_000, marginMs: 60_000, storeMs: 60_000, retryMs: 20 };

const cases = {
  async restarts({ child }) {
    const first = await child.recall({});
    const lost = await child.recall({ act: "die" });
    const second = await child.recall({});
    return { lost: lost ?? null, replaced: Boolean(first && second && first !== second) };
  },
  async resends({ child, stored }) {
    await Promise.all([child.store({ turn: "a", act: "die", once: true }), child.store({ turn: "b" })]);
    return { stored: stored() };
  },
  async poisoned({ child, stored }) {
    await Promise.all([child.store({ turn: "a", act: "die" }), child.store({ turn: "b" })]);
    return { stored: stored() };
  },
  async hangs({ child, limits, stored }) {
    await child.recall({});
    Object.assign(limits, { marginMs: 1, silenceMs: 50 });
    const late = child.recall({ act: "hang" });
    limits.silenceMs = 60_000;
    const result = { late: (await late) ?? null };
    await child.store({ turn: "a" });
    return { ...result, stored: stored() };
  },
  async missing({ child, stored }) {
    const { command } = child;
    child.command = [join(folder, "no-such-python")];
    const answers = [await child.recall({}), await child.tool({})];
    const storing = child.store({ turn: "a" });
    await pause(60);
    child.command = command;
    await storing;
    while (!stored()) await pause(10);
    return { answers: answers.map((answer) => answer ?? null), stored: stored() };
  },
  async aborted({ child }) {
    const stop = new AbortController();
    const calling = child.tool({ act: "ignore" }, stop.signal);
    const other = await child.recall({});
    stop.abort();
    return { answer: (await calling) ?? null, othersGoOn: Boolean(other) };
  },
};

const outcomes = Object.entries(cases).map(async ([name, run]) => {
  const [log, warnings, limits] = [join(folder, name), [], { ...PATIENT }];
  writeFileSync(log, "");
  const child = new Child([process.execPath, "-e", ACTOR, log], (line) => warnings.push(line), limits);
  const outcome = await run({ child, limits, stored: () => readFileSync(log, "utf8").trim() });
  await child.stop();
  return [name, { ...outcome, warnings }];
});
console.log(JSON.stringify(Object.fromEntries(await Promise.all(outcomes))));
