// Writes dist/THIRD-PARTY-NOTICES.txt. Bundled packages are not installed, so their licences must ship with odd.
import fs from "node:fs";
import * as esbuild from "esbuild";

const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;
const NOTICE_FILE = /^(licen[cs]e|notice|copying|third.?party)/i;
/** unpdf holds a copy of it, and does not say so in its licence. */
const PDF_JS = "It includes PDF.js, copyright Mozilla Foundation, under the Apache License 2.0, whose text is in this file.";

/** dist/prices is made from this package's data. */
const folders = new Set(["node_modules/@pydantic/genai-prices"]);

/** esbuild's `build`, which also notes the packages that go into the bundle. */
export async function build(options) {
  const result = await esbuild.build({ ...options, metafile: true });
  for (const input of Object.keys(result.metafile.inputs)) {
    const [folder] = PACKAGE_FOLDER.exec(input.replace(/^\(disabled\):/, "")) ?? [];
    if (folder) folders.add(folder);
  }
  return result;
}

function formatNotice(folder) {
  const { name, version, license } = JSON.parse(fs.readFileSync(`${folder}/package.json`, "utf8"));
  const files = fs.readdirSync(folder).filter((file) => NOTICE_FILE.test(file));
  if (!license && !files.length) throw new Error(`${name} states no licence, so it cannot be bundled.`);
  const texts = files.map((file) => fs.readFileSync(`${folder}/${file}`, "utf8").trim());
  if (name === "unpdf") texts.push(PDF_JS);
  return [`${name} ${version} (${license ?? "see below"})`, ...texts].join("\n\n");
}

export function writeNotices() {
  const notices = [...new Set([...folders].map(formatNotice))].sort();
  const text = ["odd includes these packages, each under its own licence.", ...notices].join(`\n\n${"=".repeat(80)}\n`);
  fs.writeFileSync("dist/THIRD-PARTY-NOTICES.txt", `${text}\n`);
}
