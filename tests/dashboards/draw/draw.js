// node draw.js CHROMIUM NAME.json...: saves NAME-WIDTH.png beside each, and prints the problems of all as JSON.
import { existsSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";
import { chromium } from "playwright-core";

import { inspect, isDrawn } from "./inspect.js";

const WIDTHS = [1280, 1920];
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const [executablePath, ...files] = process.argv.slice(2);

// Only their CommonJS builds have all the components.
const cjs = (name) => [`@grafana/${name}`, here(`node_modules/@grafana/${name}/dist/cjs/index.cjs`)];
const { outputFiles } = await build({
  entryPoints: [here("page.jsx")],
  outdir: "/",
  write: false,
  bundle: true,
  jsx: "automatic",
  alias: Object.fromEntries(["ui", "data"].map(cjs)),
  define: { "process.env.NODE_ENV": '"production"', global: "window" },
  banner: { js: "window.process = { env: {} };" },
  loader: Object.fromEntries([".ttf", ".woff", ".woff2", ".svg"].map((type) => [type, "dataurl"])),
  logLevel: "error",
});

// Every request is answered here, so the page reaches no network.
function answer(route) {
  const { pathname } = new URL(route.request().url());
  const html =
    '<!doctype html><meta charset=utf-8><link rel=stylesheet href="page.css"><body style="margin: 0"><main></main><script src="page.js"></script>';
  if (pathname === "/") return route.fulfill({ contentType: "text/html", body: html });
  const built = outputFiles.find(({ path }) => path === pathname);
  if (built) return route.fulfill({ body: built.text });
  const path = here(`node_modules/@grafana/ui/dist${pathname}`);
  return existsSync(path) ? route.fulfill({ path }) : route.abort();
}

const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
const browser = await chromium.launch({ executablePath, args });
const problems = [];
try {
  for (const [file, width] of files.flatMap((file) => WIDTHS.map((width) => [file, width]))) {
    const report = (problem) => problems.push(`${basename(file, ".json")} at ${width}: ${problem}`);
    const page = await browser.newPage({ viewport: { width, height: 800 }, locale: "en-US", timezoneId: "UTC" });
    const thrown = page.waitForEvent("pageerror", { timeout: 0 }).then(
      (error) => report(`throws ${error.message}`),
      () => null,
    );
    await page.route("**", answer);
    await page.goto("http://localhost/");
    const height = await page.evaluate((text) => window.draw(JSON.parse(text)), readFileSync(file, "utf8"));
    await page.setViewportSize({ width, height });
    await Promise.race([thrown, page.waitForFunction(isDrawn)]);
    await page.screenshot({ path: file.replace(/\.json$/, `-${width}.png`) });
    (await page.evaluate(inspect)).forEach(report);
    await page.close();
  }
} finally {
  await browser.close();
}
console.log(JSON.stringify(problems));
