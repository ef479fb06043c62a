// Bundles the page into ./bundle, with the packages in ./node_modules. Its argument is the page's folder.

import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { build } from "esbuild";

/**
 * The content security policy allows no inline style. xterm.js has no option for that, so these calls of its are
 * replaced with ones that the policy allows. src/terminal/adopted-style.ts defines the element.
 * @type {[RegExp, string][]}
 */
const XTERM_EDITS = [
  [/createElement\("style"\)/g, 'createElement("adopted-style")'],
  [/(\w+)\.setAttribute\("style",/g, "$1.style.cssText=("],
];

/** @param {string} code */
function editXterm(code) {
  return XTERM_EDITS.reduce((edited, [pattern, replacement]) => {
    if (!pattern.test(edited)) throw new Error(`xterm.js no longer has ${pattern}; see how it sets its styles now`);
    return edited.replace(pattern, replacement);
  }, code);
}

/** @param {string} name A package's. */
async function licenceOf(name) {
  const folder = join("node_modules", name);
  const files = (await readdir(folder)).filter((file) => /^licen[cs]e/i.test(file));
  const texts = await Promise.all(files.map((file) => readFile(join(folder, file), "utf8")));
  return `${name}\n\n${texts.join("\n")}`;
}

const source = resolve(process.argv[2] ?? ".");
await rm("bundle", { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: { main: join(source, "src/main.tsx"), worker: join(source, "worker/worker.ts") },
  outdir: "bundle",
  nodePaths: [resolve("node_modules")],
  bundle: true,
  minify: true,
  metafile: true,
  format: "esm",
  target: "es2024",
  jsx: "automatic",
  jsxImportSource: "preact",
  plugins: [
    {
      name: "xterm-styles",
      setup: (bundler) =>
        bundler.onLoad({ filter: /xterm[\\/]lib[\\/]xterm\.mjs$/ }, async ({ path }) => ({
          contents: editXterm(await readFile(path, "utf8")),
        })),
    },
  ],
});
const packages = Object.keys(metafile.inputs).flatMap(
  (path) => /node_modules\/((@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [],
);
const licences = await Promise.all([...new Set(packages)].toSorted().map(licenceOf));
await writeFile("bundle/licences.txt", licences.join("\n\n"));
