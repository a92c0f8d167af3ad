import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import https from "node:https";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { sandboxFor } from "./harness.js";

const monitoringFile = (name) => readFileSync(new URL(`../../config/monitoring/${name}`, import.meta.url), "utf8");
const scrape = async (daemon) => (await daemon.fetch("/metrics")).text();
const valueOf = (metrics, series) =>
  Number(
    metrics
      .split("\n")
      .find((line) => line.startsWith(`${series} `))
      ?.split(" ")
      .at(-1),
  );

// The first scrape in which the series has such a value.
async function scrapeOnce(daemon, series, holds) {
  for (let tries = 0; tries < 1000; ++tries, await pause(30)) {
    const metrics = await scrape(daemon);
    if (holds(valueOf(metrics, series))) return metrics;
  }
  assert.fail(`${series} never got there`);
}

test("promtool accepts the metrics, which have all that the dashboard and the alerts name", async (t) => {
  const daemon = sandboxFor(t);
  await daemon.start("serve");
  const metrics = await scrape(daemon);
  execFileSync("promtool", ["check", "metrics"], { input: metrics });
  const dashboard = monitoringFile("grafana-dashboard.json");
  const named = new Set((dashboard + monitoringFile("alerts.yaml")).match(/fairshare_\w+/g));
  assert.ok(named.size > 15);
  for (const name of named) assert.match(metrics, new RegExp(`^${name}[{ ]`, "m"));
  const rules = JSON.parse(dashboard)
    .panels.flatMap(({ targets }) => targets)
    .map(({ expr }, at) => ({ record: `panel${at}`, expr: expr.replaceAll("$__rate_interval", "1m") }));
  execFileSync(
    "promtool",
    ["check", "rules", daemon.write("rules.yaml", JSON.stringify({ groups: [{ name: "panels", rules }] }))],
    { cwd: daemon.home },
  );
});

test("the metrics count what happens, and a reload's outcome is also an event", async (t) => {
  const daemon = sandboxFor(t);
  await daemon.start("serve", "--config", daemon.write("queues.yaml", "queues: [{name: a}, {name: b}]"));
  daemon.run(
    "drive",
    daemon.write(
      "run.yaml",
      `{config: queues.yaml, nodes: [{name: n, resources: {cpu: 4}}], until: 0s,
    apps: [{name: hog, queue: a, requests: [{count: 10}]}]}`,
    ),
  );
  daemon.run("submit", "--room-only", "--queue", "b", "--count", "3");
  assert.throws(() => daemon.run("submit", "--room-only", "--queue", "nowhere"));
  assert.equal((await daemon.fetch("/metrics", "wrong")).status, 401);
  daemon.write("queues.yaml", "queues: [{nmae: a}]");
  assert.throws(() => daemon.run("config", "reload"));
  const metrics = await scrapeOnce(
    daemon,
    'fairshare_queue_below_share_seconds_total{queue="root.b"}',
    (seconds) => seconds > 0,
  );
  for (const [series, value] of Object.entries({
    'queue_usage{queue="root.a",resource="cpu"}': 4,
    'queue_demand{queue="root.a",resource="cpu"}': 10,
    'queue_fair_share{queue="root.b",resource="cpu"}': 2,
    'queue_pending_allocations{queue="root.b"}': 3,
    'queue_below_share_seconds_total{queue="root.a"}': 0,
    'nodes{state="ready"}': 1,
    'refusals_total{code="unauthenticated"}': 1,
    'events_total{type="app_rejected"}': 1,
    grants_total: 4,
    app_wait_seconds_count: 1,
    config_last_reload_successful: 0,
  }))
    assert.equal(valueOf(metrics, `fairshare_${series}`), value, series);
  for (const name of [
    'queue_below_share_seconds_total{queue="root.b"}',
    "commit_duration_seconds_sum",
    "loop_duration_seconds_sum",
  ])
    assert.ok(valueOf(metrics, `fairshare_${name}`) > 0, name);

  daemon.write("queues.yaml", "queues: [{name: a, weight: 2}, {name: b}]");
  daemon.run("config", "reload");
  assert.equal(valueOf(await scrape(daemon), "fairshare_config_last_reload_successful"), 1);
  assert.match(
    daemon.run("events", "--type", "config,queue"),
    /config-refused .*nmae.*\n.*config-reloaded .*\n.*root\.a: weight 1 -> 2 \[by admin\]$/,
  );
});

test("created queues beyond the limit have no series, but can be found and plotted", async (t) => {
  const daemon = sandboxFor(t);
  await daemon.start(
    "serve",
    "--config",
    daemon.write(
      "queues.yaml",
      `{routing: [{to: "root.users.{user}", create: true}], queues: [{name: users, child_template: {}}]}`,
    ),
  );
  const apps = Array.from({ length: 250 }, (_, at) => ({ name: `job${at}`, user: `u${at}`, requests: [{ count: 1 }] }));
  daemon.run("drive", daemon.write("run.yaml", JSON.stringify({ config: "queues.yaml", apps, until: "0s" })));
  const metrics = await scrapeOnce(daemon, "fairshare_queues", (count) => count === 252);
  assert.equal(metrics.match(/^fairshare_queue_leaf\{/gm).length, 202);
  assert.equal(valueOf(metrics, "fairshare_omitted_queues"), 50);
  assert.equal(valueOf(metrics, 'fairshare_queue_pending_allocations{queue="root.users"}'), 250);
  const view = async (path) => (await daemon.fetch(`/api/${path}`)).json();
  assert.equal((await view("tree?top=users")).queues[0].hidden, 150);
  assert.equal((await view("tree?q=U249")).queues[0].path, "root.users.u249");
  assert.equal((await view("queue?path=users.u249")).history.kinds.cpu.demand.at(-1), 1);
  assert.deepEqual(
    (await view("apps?q=job&skip=248")).apps.map((app) => app.name),
    ["job1", "job0"],
  );
});

test("data needs a token that may query, and requests are bounded", async (t) => {
  const daemon = sandboxFor(t);
  await daemon.start("serve");
  const [node, ana, ben] = [["n", "--role", "node"], ["ana"], ["ben"]].map(
    (words) => daemon.run("token", "create", ...words).match(/^fs_\w+/)?.[0],
  );
  const status = async (...request) => (await daemon.fetch(...request)).status;
  for (const path of ["/", "/healthz", "/readyz"]) assert.equal(await status(path, ""), 200, path);
  daemon.run("submit", "--token-file", daemon.write("ana.token", ana), "--name", "job", "--", "private-command");
  for (const path of [
    "/metrics",
    ...["cluster", "tree", "standing", "queue", "apps", "app?id=1", "nodes", "events"].map((view) => `/api/${view}`),
  ])
    assert.deepEqual(
      [await status(path, ""), await status(path, node), await status(path, ben)],
      [401, 403, 200],
      path,
    );
  const text = async (path, token) => (await daemon.fetch(path, token)).text();
  assert.match(await text("/api/app?id=1", ana), /private-command/);
  assert.doesNotMatch(await text("/api/app?id=1", ana), /PATH/);
  assert.doesNotMatch(await text("/api/app?id=1", ben), /private-command/);
  assert.doesNotMatch(await text("/api/events?last=9", ben), /TOKEN_CREATED/);
  daemon.run("token", "revoke", "ben");
  assert.equal(await status("/metrics", ben), 401);
  assert.equal(await status("/api/apps?state=nonsense"), 400);
  assert.equal(await status("/api/apps", ana, { method: "POST", body: "x" }), 405);
  assert.equal(await status(`/api/apps?q=${"x".repeat(33_000)}`).catch(() => 414), 414);
  assert.match(
    (await daemon.fetch("/")).headers.get("Content-Security-Policy"),
    /^default-src 'none'; script-src 'self';/,
  );
});

test("with a failed store it is healthy but not ready, and says why", async (t) => {
  const daemon = sandboxFor(t);
  await daemon.start("serve");
  execFileSync("prlimit", [`--pid=${daemon.daemon.pid}`, "--fsize=1:"]);
  assert.throws(() => daemon.run("submit", "--room-only"));
  assert.equal((await daemon.fetch("/healthz", "")).status, 200);
  for (const response of [await daemon.fetch("/readyz", ""), await daemon.fetch("/api/tree")]) {
    assert.equal(response.status, 503);
    assert.match(await response.text(), /cannot write to its store/);
  }
  const metrics = await scrape(daemon);
  assert.equal(valueOf(metrics, "fairshare_ready"), 0);
  assert.equal(valueOf(metrics, 'fairshare_events_total{type="app_submitted"}'), 0);
});

test("a token has the API's rate here too", async (t) => {
  const daemon = sandboxFor(t);
  await daemon.start("serve", "--rate-limit", "1");
  await scrape(daemon);
  assert.equal((await daemon.fetch("/metrics")).status, 429);
});

test("it has the API's TLS and client certificates, and goes without only on loopback", async (t) => {
  const [daemon, stranger] = [sandboxFor(t), sandboxFor(t)];
  assert.throws(() => daemon.run("serve", "--listen", "127.0.0.1:0", "--http", ":0"), /--http: :0 is beyond loopback/);
  const [own, foreign] = [daemon, stranger].map((each) => {
    each.run("tls", "init", "--hosts", "localhost");
    each.run("tls", "client", "ana", "--out", "ana");
    return {
      cert: readFileSync(join(each.home, "ana/ana.crt")),
      key: readFileSync(join(each.home, "ana/ana.key")),
    };
  });
  const authority = join(daemon.data, "tls/ca.crt");
  await daemon.start("serve", "--tls-client-ca", authority);
  const status = (identity) =>
    new Promise((resolve, reject) =>
      https
        .get(
          new URL("/metrics", daemon.url),
          {
            ca: readFileSync(authority),
            servername: "localhost",
            agent: false,
            headers: { Authorization: `Bearer ${daemon.admin}` },
            ...identity,
          },
          (response) => resolve(response.resume().statusCode),
        )
        .on("error", reject),
    );
  assert.deepEqual([await status(own), await status({}), await status(foreign)], [200, 403, 403]);
});

test("the views count work behind max_parallel as waiting, and reserved room as taken", async (t) => {
  const daemon = sandboxFor(t);
  await daemon.start("serve", "--config", daemon.write("queues.yaml", "queues: [{name: a}, {name: b}]"));
  daemon.run(
    "drive",
    daemon.write(
      "run.yaml",
      `{config: queues.yaml, until: 0s, nodes: [{name: n, resources: {cpu: 8}, reserved: {b: {cpu: 3}}}],
    apps: [{name: one, queue: a, requests: [{count: 1}]}]}`,
    ),
  );
  daemon.run("submit", "--room-only", "--queue", "a", "--count", "5", "--max-parallel", "2");
  const view = async (path) => (await daemon.fetch(`/api/${path}`)).json();
  assert.equal((await view("apps")).waiting, 1);
  assert.equal((await view("nodes")).groups[0].free.cpu, 2);
  assert.ok((await view("cluster")).failure_reasons.includes("END_REASON_TIME_LIMIT"));
});
