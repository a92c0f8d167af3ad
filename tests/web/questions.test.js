// A lab's everyday questions get the same answers on the page and the command line, over TLS.
import assert from "node:assert/strict";
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { Sandbox, eventually, freeAddress, launchBrowser, openPage, sandboxFor } from "./harness.js";

const QUEUES = `{preemption: {grace: 1s}, max_time_limit: 2h, queues: [{name: default}, {name: "a,b", queues: [{name: inner}]}]}`;
const RESOURCES = "cpu=2,memory=8Gi,disk=1Ti";

const region = (page, name) => page.getByRole("region", { name, exact: true });
const shows = (locator, text) => locator.getByText(text).first().waitFor();

describe("a cluster with agents", () => {
  const cluster = new Sandbox();
  const json = (...words) => JSON.parse(cluster.run(...words, "-o", "json"));
  const submit = (name, ...words) => cluster.run("submit", "-n", name, ...words);
  const ids = {};

  before(async () => {
    chmodSync(cluster.home, 0o777);
    cluster.run("tls", "init", "--hosts", "127.0.0.1");
    const tls = (name) => join(cluster.data, "tls", name);
    const address = await freeAddress();
    Object.assign(cluster.env, { FAIRSHARE_SERVER: address, FAIRSHARE_CA_FILE: tls("ca.crt") });
    cluster.address = address;
    await cluster.start(
      "serve",
      "--config",
      cluster.write("queues.yaml", QUEUES),
      "--tls-cert",
      tls("server.crt"),
      "--tls-key",
      tls("server.key"),
    );
    cluster.env.FAIRSHARE_TOKEN = cluster.admin;
    for (const name of ["n1", "n2"])
      cluster.background(null, "agent", "--name", name, "--data-dir", name, "--resources", RESOURCES);
    await eventually(() => assert.equal(json("nodes").nodes.length, 2));

    const script = "echo out of luck; [ $FAIRSHARE_INDEX = 3 ] && kill -SEGV $$; exit 7";
    ids.sweep = submit("sweep", "-c", "4", "--labels", "project=x", "--", "sh", "-c", script);
    assert.throws(() => cluster.run("wait", "sweep"));
    ids.train = submit("train", "-t", "1h", "-r", "cpu=2,memory=1Gi", "--selector", "node=n1", "--", "sleep", "60");
    cluster.run("node", "drain", "n1");
    ids.next = submit("next", "--selector", "node=n1", "--", "true");
    ids.mistake = submit("mistake", "--hold", "--", "true");
    cluster.run("cancel", "mistake");
  });
  after(async () => {
    cluster.run("cancel", "train");
    assert.throws(() => cluster.run("wait", "train"));
    await cluster.remove();
  });

  for (const name of ["Chromium", "Firefox"]) {
    describe(`in ${name}`, () => {
      let browser;
      before(async () => (browser = await launchBrowser(name)));
      after(() => browser?.close());

      async function open(test, view, options = {}) {
        assert.equal(cluster.url.protocol, "https:");
        const page = await openPage(test, browser, `${cluster.url}#token=${cluster.admin}`, {
          ignoreHTTPSErrors: true,
          ...options,
        });
        await region(page, "Queues").waitFor();
        await page.evaluate((hash) => (location.hash = hash), `#/${view}`);
        return page;
      }

      it("says why a job failed, and who cancelled one", async (test) => {
        const { failures } = json("explain", "sweep");
        assert.match(
          failures.map(({ text }) => text).join(),
          /\(0-2\).*exited with status 7.*index 3 on n\d was killed by SIGSEGV/,
        );
        const page = await open(test, `app/${ids.sweep}`);
        for (const { text } of failures) await shows(region(page, "Why it failed"), text);
        await shows(region(page, "Why it failed"), "out of luck");
        assert.match(cluster.run("explain", "mistake"), /cancelled by admin/);
        await shows(region(await open(test, `app/${ids.mistake}`), "Why it ended"), "cancelled by admin");
      });

      it("says why a job waits", async (test) => {
        const [{ text, remedy }] = json("explain", "next").reasons;
        assert.match(remedy, /undrain n1/);
        const card = region(await open(test, `app/${ids.next}`), "Why it waits");
        await shows(card, text);
        await shows(card, remedy);
      });

      it("says what is on a node, and how full the cluster is", async (test) => {
        const page = await open(test, "node/n1");
        assert.match(cluster.run("describe", "node", "n1"), /train/);
        await shows(region(page, "Allocations"), "train");
        await shows(page, "empty by");
        const summary = cluster.run("queues").split("\n").at(-1);
        assert.match(summary, /cpu 2 of 4.*Out of service: cpu=2/);
        await page.getByRole("link", { name: "Queues", exact: true }).click();
        await shows(page, summary);
        assert.match(await page.locator(".tiles").innerText(), /CPU\s+50%/);
        await page.getByRole("link", { name: "Nodes", exact: true }).click();
        assert.match(await page.locator("[data-name=n1]").getAttribute("style"), /--heat: 100%/);
      });

      it("says what was used in a month, and finds it in history", async (test) => {
        const month = "2020-02";
        await shows(await open(test, `usage?month=${month}`), cluster.run("usage", "--month", month));
        const page = await open(test, "usage?by=queue,label:project");
        assert.match(cluster.run("usage", "--by", "queue,label:project"), /root\.default +x +4/);
        await region(page, "Usage").locator("canvas").waitFor();
        assert.match(await region(page, "Usage").innerText(), /root\.default\s+x\s+4/);
        await shows(region(page, "Your queues and limits"), "2h");
        await page.getByRole("link", { name: "History", exact: true }).click();
        await shows(region(page, "History"), json("history", "--name", "sweep").apps[0].reason);
      });

      if (name === "Firefox") return;

      it("gives the command line's CSV", async (test) => {
        const page = await open(test, "usage?by=label:project&month=2020-02");
        const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download CSV").click()]);
        assert.equal(
          readFileSync(await download.path(), "utf8").trim(),
          cluster.run("usage", "--by", "label:project", "--month", "2020-02", "-o", "csv"),
        );
      });

      it("fits a phone, and folds a queue with a comma in its name", async (test) => {
        const page = await open(test, "", { viewport: { width: 390, height: 800 } });
        const row = (text) => region(page, "Queues").getByRole("link", { name: text, exact: true });
        await row("a,b").press("ArrowLeft");
        await row("inner").waitFor({ state: "detached" });
        const last = await region(page, "Queues").locator("th:visible").last().boundingBox();
        assert.ok(last.x + last.width <= 390, JSON.stringify(last));
      });

      it("keeps a good token when an old link has a revoked one, and notices a hang", async (test) => {
        const page = await open(test, "");
        await page.goto(`${cluster.url}#token=fs_revoked`);
        await page.reload();
        await region(page, "Queues").waitFor();
        cluster.daemon.kill("SIGSTOP");
        await shows(page.locator(".pulse"), "Waiting").finally(() => cluster.daemon.kill("SIGCONT"));
      });
    });
  }
});

it("the page loads under a low rate limit", async (test) => {
  const cluster = sandboxFor(test);
  await cluster.start("serve", "--rate-limit", "50");
  const browser = await launchBrowser();
  const token = cluster.run("token", "create", "viewer", "--role", "read-only");
  await shows(await openPage(test, browser, `${cluster.url}#token=${token}`), "Nothing waits.");
  test.after(() => browser.close());
});

it("after a takeover on etcd, the new leader's page knows who did what", async (test) => {
  const [first, second] = [sandboxFor(test), sandboxFor(test)];
  const [etcd, peer] = [`http://${await freeAddress()}`, `http://${await freeAddress()}`];
  second.background(
    "etcd",
    `--listen-client-urls=${etcd}`,
    `--advertise-client-urls=${etcd}`,
    `--listen-peer-urls=${peer}`,
    `--initial-advertise-peer-urls=${peer}`,
    `--initial-cluster=default=${peer}`,
  );
  await eventually(() => fetch(`${etcd}/health`));
  await first.start("serve", "--etcd", etcd);
  await eventually(() => first.run("apps"));
  first.run("cancel", first.run("submit", "--room-only", "-n", "mistake"));
  await second.start("serve", "--etcd", etcd);
  const browser = await launchBrowser();
  const page = await openPage(test, browser, `${second.url}#token=${first.admin}`);
  test.after(() => browser.close());
  await shows(page, "standby");
  first.daemon.kill("SIGKILL");
  await once(first.daemon, "exit");
  await page.getByRole("link", { name: "History", exact: true }).click();
  await shows(region(page, "History"), "cancelled by admin");
  await page.getByRole("link", { name: "Events", exact: true }).click();
  await shows(region(page, "Events"), "(mistake) of admin entered");
});
