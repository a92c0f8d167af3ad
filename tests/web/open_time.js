// For the benchmarks: prints the milliseconds from the start of a navigation to the painted view.
import { launchBrowser } from "./harness.js";

const browser = await launchBrowser();
const page = await browser.newPage();
await page.addInitScript((token) => localStorage.setItem("fairshare-token", token), process.env.FAIRSHARE_TOKEN);
// A user's browser has finished starting.
await page.waitForTimeout(1500);
await page.goto(process.argv[2], { waitUntil: "commit" });
const painted = await page.waitForFunction(
  () =>
    document.querySelector("main h2") &&
    new Promise((resolve) => requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))),
);
console.log(await painted.jsonValue());
await browser.close();
