import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { SCRIPT_TAG, Sandbox, launchBrowser, openPage, sandboxFor } from "./harness.js";

const QUEUES = `
preemption: {share_after: 0s, grace: 0s}
queues:
  - {name: lab, queues: [{name: vision}, {name: speech}]}
  - {name: capped, max: {cpu: 1}}`;
const NODES = `{config: queues.yaml, nodes: [{name: n, count: 3, resources: {cpu: 4}}], until: 0s,
  apps: [{name: hog, queue: lab.vision, requests: [{count: 12}]}]}`;

describe("the status page", () => {
  const cluster = new Sandbox();
  let browser, token;
  before(async () => {
    await cluster.start("serve", "--config", cluster.write("queues.yaml", QUEUES), "--node-unreachable-after", "5m");
    cluster.run("drive", cluster.write("nodes.yaml", NODES));
    cluster.run("submit", "--room-only", "--name", "patient", "--queue", "capped", "--count", "3");
    cluster.run(
      "submit",
      "--name",
      SCRIPT_TAG,
      "--queue",
      "lab.speech",
      "--labels",
      `note=${SCRIPT_TAG}`,
      "--",
      "echo",
      SCRIPT_TAG,
    );
    cluster.run("node", "drain", "n-3", "--reason", SCRIPT_TAG);
    token = cluster.run("token", "create", "viewer", "--role", "read-only");
    browser = await launchBrowser();
  });
  after(() => Promise.all([browser?.close(), cluster.remove()]));

  const signedIn = (test, secret = token, options = {}) =>
    openPage(test, browser, `${cluster.url}#token=${secret}`, options);
  const region = (page, name) => page.getByRole("region", { name, exact: true });

  it("signs in once, finds a waiting app and gives its reason", async (test) => {
    const page = await openPage(test, browser, `${cluster.url}#/apps`);
    await page.getByLabel("Token").fill("fs_wrong");
    await page.keyboard.press("Enter");
    await page.getByText("not one of this daemon's").waitFor();
    await page.getByLabel("Token").fill(` ${token} `);
    await page.keyboard.press("Enter");
    await page.getByRole("link", { name: "hog" }).waitFor();
    await page.keyboard.press("/");
    await page.keyboard.type("PATI");
    await page.getByRole("link", { name: "hog" }).waitFor({ state: "detached" });
    await page.getByRole("link", { name: "patient" }).click();
    await region(page, "Why it waits").waitFor();
    await page.reload();
    assert.match(
      await region(page, "Why it waits").innerText(),
      /root\.capped holds 1 of its max of 1 cpu.*raise that max to 2/s,
    );
    assert.match(await region(page, "Events").innerText(), /app 2 \(patient\) started/);
    await page.getByRole("button", { name: "Sign out" }).click();
    await page.reload();
    await page.getByLabel("Token").waitFor();
  });

  it("keeps users' text as text in every view", async (test) => {
    const page = await signedIn(test, cluster.admin);
    await region(page, "Queues").waitFor();
    const views = {
      "app/3": "Requests",
      apps: "Apps",
      preemptions: "Recent preemptions",
      "queue/lab.speech": "Newest apps",
      events: "Events",
      "node/n-3": "Allocations",
    };
    for (const [view, card] of Object.entries(views)) {
      await page.goto(`${cluster.url}#/${view}`);
      await page
        .locator(`[href="#/${view.replace(/^(app|node)\/.*/, "$1s").replace(/queue.*/, "")}"][aria-current]`)
        .waitFor();
      await region(page, card).waitFor();
      assert.ok((await page.locator("main").textContent()).includes(SCRIPT_TAG), view);
      assert.equal(await page.locator("body :is(script, img)").count(), 0, view);
    }
    assert.equal(await page.evaluate(() => window.hacked), undefined);
  });

  it("says who lost what, and marks a drained node", async (test) => {
    const page = await signedIn(test);
    assert.match(
      await region(page, "Recent preemptions").innerText(),
      /hog\s+of anonymous in lab\.vision\s+1 CPU\s+in 1 allocation\s+patient\s+in capped\s+that queue was below its fair share/,
    );
    assert.match(await region(page, "What waits, and why").innerText(), /Queue at its max\s+1/);
    await page.getByRole("link", { name: "Nodes", exact: true }).click();
    assert.equal(await page.locator("a.cell.draining").getAttribute("aria-label"), "n-3 · draining · CPU 100%");
  });

  it("folds and searches the tree, and opens a queue's plot by keyboard", async (test) => {
    const page = await signedIn(test);
    const row = (name) => region(page, "Queues").getByRole("link", { name, exact: true });
    await row("lab").press("ArrowLeft");
    await row("vision").waitFor({ state: "detached" });
    assert.match(page.url(), /#\/\?shut=root\.lab$/);
    await page.keyboard.press("ArrowRight");
    await row("vision").waitFor();
    await page.keyboard.press("/");
    await page.keyboard.type("vis");
    await row("root.lab.vision").waitFor();
    for (const key of Array(3).fill("Backspace")) await page.keyboard.press(key);
    await row("lab").press("ArrowDown");
    await page.keyboard.press("Enter");
    await page.getByRole("img", { name: "CPU of root.lab.vision over time" }).locator("canvas").waitFor();
  });

  it("follows the system into the dark, unless told otherwise", async (test) => {
    const page = await signedIn(test, token, { colorScheme: "dark" });
    const red = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)[0]));
    assert.ok((await red()) < 50);
    await page.getByRole("button", { name: "light and dark" }).click();
    await page.reload();
    assert.ok((await red()) > 200);
  });

  it("opens from dev's link, updates by itself, and says when the daemon is away", async (test) => {
    const dev = sandboxFor(test);
    await dev.start("dev");
    const page = await openPage(test, browser, dev.url);
    await page.getByText("Nothing waits.").waitFor();
    assert.doesNotMatch(page.url(), /token/);
    dev.run("submit", "--room-only", "--name", "giant", "--resources", "cpu=100000");
    await page.getByRole("link", { name: "giant" }).waitFor();
    await dev.stop();
    await page.getByText("The daemon is away").waitFor();
    await dev.start("dev");
    await page.getByText("Live", { exact: true }).waitFor();
  });

  it("shows both sides of a report, from one file", async (test) => {
    const files = sandboxFor(test);
    const scenario = {
      config: { queues: [{ name: "a" }, { name: "b" }] },
      nodes: [{ name: "n", resources: { cpu: 4 } }],
      apps: ["a", "b"].map((queue) => ({
        name: queue,
        queue,
        user: queue + "</script><!--" + SCRIPT_TAG,
        requests: [{ count: 12, duration: "1m" }],
      })),
    };
    const words = ["simulate", files.write("run.yaml", JSON.stringify(scenario)), "-o", "json"];
    assert.equal(files.run(...words, "--report", "out.html"), files.run(...words));
    assert.throws(() => files.run(...words, "--report", "nowhere/out.html"), /cannot write nowhere\/out.html/);
    files.run(
      ...words,
      "--compare",
      files.write("new.yaml", "queues: [{name: a, weight: 3}, {name: b}]"),
      "--report",
      "out.html",
    );
    const page = await openPage(test, browser, `file://${files.home}/out.html`);
    assert.match(await region(page, "By queue").innerText(), /root\.a.*gains/);
    assert.ok((await region(page, "By user").textContent()).includes(SCRIPT_TAG));
    // Utilization and two queues for each side, and the waits.
    assert.equal(await page.locator("canvas").count(), 7);
    assert.equal(await page.evaluate(() => window.hacked), undefined);

    const log = "1 0 0 60 2 -1 -1 2 60 -1 1 7 1 -1 -1 -1 -1 -1\n2 0 0 60 2 -1 -1 2 60 -1 1 8 1 -1 -1 -1 -1 -1\n";
    files.run(
      "replay",
      files.write("log.swf", log),
      "--nodes",
      "2",
      "--node-resources",
      "cpu=1",
      "--report",
      "out.html",
    );
    await page.reload();
    assert.match(await page.locator(".tiles").innerText(), /Mean wait\s+30s\s+longest 1m/);
  });
});
