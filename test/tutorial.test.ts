// Follows docs/tutorial.md as a reader does, from the step after the installation.
import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { has } from "./support/needs.js";
import { ODD, Project, REPOSITORY } from "./support/project.js";

const page = fs.readFileSync(path.join(REPOSITORY, "docs/tutorial.md"), "utf8");
const blocks = [...page.slice(page.indexOf("\n## 2.")).matchAll(/^```(\w+)\n([\s\S]*?)^```/gm)];

test.skipIf(!has.bubblewrap)("every command of the tutorial exits and prints as the page says", { timeout: 120_000 }, () => {
  const project = new Project();
  project.sh("git init -q -b main", "root");
  let output = "";
  for (const [, language, text] of blocks) {
    if (language === "text") expect(output).toContain(text);
    else if (language !== "sh") project.write({ [`root/${/^(?:#|\/\/) (.+)/.exec(text)[1]}`]: text });
    else {
      output = "";
      for (const line of text.trim().split("\n")) {
        const printed = project.sh(`odd() { node "${ODD}" "$@"; }\nexec 2>&1; set +e\n${line}\necho "exit $?"`, "root");
        expect(printed, line).toMatch(new RegExp(`exit ${/# exit code (\d)/.exec(line)?.[1] ?? 0}\n$`));
        output += printed;
      }
    }
  }
});
