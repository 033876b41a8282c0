// A server on loopback that keeps its address when it is killed and started again.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const KEY = "the-right-key";
export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
export const VENV = join(PACKAGE, "../.venv/bin");

/** Every test's files, and the default spool, so that nothing is written into the real home. */
const scratch = mkdtempSync(join(tmpdir(), "pgts-node-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
process.env.XDG_STATE_HOME = scratch;
process.env.no_proxy = "127.0.0.1";
// Programs that the tests start are no tests themselves.
const { NODE_TEST_CONTEXT: _, ...inherited } = process.env;
export const ENV = inherited;

export const newFolder = () => mkdtempSync(join(scratch, "test-"));

/** Waits for a true value. The limit only turns a hang into a failure. */
export async function until(condition) {
  for (const deadline = Date.now() + 90_000; ; await sleep(20)) {
    const value = await condition();
    if (value) return value;
    assert(Date.now() < deadline, "the condition never came true");
  }
}

/** One below those that the system gives out, so that nothing takes it during a restart. */
async function freePort() {
  const port = randomInt(20_000, 30_000);
  const probe = createServer().listen(port, "127.0.0.1");
  try {
    await once(probe, "listening");
  } catch {
    return freePort();
  }
  await once(probe.close(), "close");
  return port;
}

/** Runs a program to its end. One that does not end is killed, which fails the test. */
export function run(program, args, options = {}) {
  const all = { cwd: PACKAGE, env: ENV, timeout: 120_000, killSignal: "SIGKILL", ...options };
  return new Promise((resolve) => {
    execFile(program, args, all, (error, stdout, stderr) =>
      resolve({ status: error?.signal ?? error?.code ?? 0, stdout, stderr }),
    );
  });
}

export async function succeed(...args) {
  const { status, stdout, stderr } = await run(...args);
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

export class Server {
  /** The bandit that the calls are about. */
  bandit = "shop";

  /** With the bandit "shop", until the test ends. */
  static async start(test, settings = {}) {
    const server = new Server();
    server.folder = newFolder();
    server.url = `http://127.0.0.1:${await freePort()}`;
    server.options = { url: server.url, bandit: "shop", key: KEY };
    test.after(() => server.kill());
    await server.restart();
    await server.call("PUT", "", { reward_window: "1h", ...settings });
    return server;
  }

  async restart() {
    const command = process.env.PGTS_COMMAND ?? join(VENV, "pgts");
    this.process = spawn(command, ["serve", `--listen=${new URL(this.url).host}`], {
      cwd: this.folder,
      env: { ...ENV, PGTS_API_KEY: KEY, PGTS_DATABASE: "sqlite://pgts.db" },
      stdio: ["ignore", "ignore", "pipe"],
    });
    let log = "";
    this.process.stderr.on("data", (text) => {
      log += text;
    });
    this.exit = once(this.process, "exit");
    await until(() => log.includes("listening") || this.process.exitCode !== null);
    assert.equal(this.process.exitCode, null, log);
  }

  async kill() {
    this.process.kill("SIGKILL");
    await this.exit;
  }

  async read(method, path, body) {
    const headers = { authorization: `Bearer ${KEY}`, connection: "close" };
    const answer = await fetch(this.url + path, { method, headers, body: JSON.stringify(body) });
    const text = await answer.text();
    assert(answer.ok, text);
    return text;
  }

  async call(method, route = "", body = undefined) {
    return JSON.parse(await this.read(method, `/v1/bandits/${this.bandit}${route}`, body));
  }

  /** The bandit, once nothing is pending. */
  learnt() {
    return until(async () => {
      const state = await this.call("GET");
      return state.pending === 0 && !state.catching_up && state;
    });
  }

  /** The log, once every window has been closed and learnt. */
  async closeWindows() {
    await this.call("PUT", "", { reward_window: "1ms" });
    await this.learnt();
    const lines = await this.read("GET", `/v1/bandits/${this.bandit}/export?as_sent=true`);
    return lines
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }
}
