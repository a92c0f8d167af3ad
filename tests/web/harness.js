// A real daemon in a directory of its own, and a real browser.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { chromium, firefox } from "playwright-core";

const BINARY = process.env.FAIRSHARE_BINARY;

export const SCRIPT_TAG = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1>";

export class Sandbox {
  home = mkdtempSync(join(tmpdir(), "fairshare-web-"));
  data = join(this.home, ".local/state/fairshare");
  env = { PATH: process.env.PATH, HOME: this.home, FAIRSHARE_LOGIN_DIR: join(this.home, "login") };

  others = [];

  write(name, text) {
    writeFileSync(join(this.home, name), text);
    return name;
  }

  run(...words) {
    return execFileSync(BINARY, words, { env: this.env, cwd: this.home, encoding: "utf8", stdio: "pipe" }).trim();
  }

  // A second start listens where the first did. It reads the log as JSON, and so tests that too.
  async start(command, ...flags) {
    const words = [
      command,
      "--listen",
      this.address ?? "127.0.0.1:0",
      "--http",
      this.url?.host ?? "127.0.0.1:0",
      "--log-format",
      "json",
      ...flags,
    ];
    this.daemon = spawn(BINARY, words, { env: this.env, cwd: this.home, stdio: ["ignore", "ignore", "pipe"] });
    for await (const line of createInterface(this.daemon.stderr)) {
      const { message } = JSON.parse(line);
      if (message.includes("status page")) this.url = new URL(message.split(" ").at(-1));
      if (message.includes("listening on")) break;
    }
    this.daemon.stderr.resume();
  }

  get admin() {
    return readFileSync(join(this.data, "admin.token"), "utf8").trim();
  }

  // It is killed when the sandbox is removed.
  background(program, ...words) {
    const child = spawn(program ?? BINARY, words, { env: this.env, cwd: this.home, stdio: "ignore" });
    this.others.push([child, once(child, "exit")]);
    return child;
  }

  async stop() {
    if (!this.daemon || this.daemon.exitCode !== null || this.daemon.signalCode) return;
    this.daemon.kill();
    assert.deepEqual(await once(this.daemon, "exit"), [0, null]);
  }

  async remove() {
    await this.stop();
    for (const [child, exit] of this.others) {
      child.kill("SIGKILL");
      await exit;
    }
    rmSync(this.home, { recursive: true });
  }

  fetch(path, token = this.admin, options = {}) {
    return fetch(new URL(path, this.url), { headers: token ? { Authorization: `Bearer ${token}` } : {}, ...options });
  }
}

// For the length of one test.
export function sandboxFor(test) {
  const sandbox = new Sandbox();
  test.after(() => sandbox.remove());
  return sandbox;
}

const pathOf = (program) => execFileSync("sh", ["-c", `command -v ${program}`], { encoding: "utf8" }).trim();

export const launchBrowser = (name = "Chromium") =>
  name === "Firefox"
    ? firefox.launch({ channel: "moz-firefox", executablePath: pathOf("firefox-esr") })
    : chromium.launch({ executablePath: pathOf("chromium") });

export async function freeAddress() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return `127.0.0.1:${port}`;
}

// Tries again until `attempt` no longer throws.
export async function eventually(attempt) {
  for (let left = 300; ; --left) {
    try {
      return await attempt();
    } catch (error) {
      if (left === 0) throw error;
      await setTimeout(100);
    }
  }
}

// The test fails if the page throws, breaks its own policy, or loads anything from elsewhere.
export async function openPage(test, browser, url, options = {}) {
  const page = await browser.newPage(options);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (line) => /Content.Security.Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(request.url()));
  test.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(String(url));
  return page;
}
