import { describe, expect, test } from "vitest";
import { APIS, call } from "../support/model.js";
import { Project } from "../support/project.js";

describe.each(APIS)("over %s", (api) => {
  test("the agent edits a file, and only its answer goes to standard output", async () => {
    const project = new Project({ "root/greeting.txt": "helo\n" });
    const edit = {
      text: "Mending it.",
      thinking: "A typo.",
      ...call("edit", { path: "greeting.txt", old_text: "helo", new_text: "hello" }),
    };
    const run = await project.run([edit, call("shell", { command: "cat greeting.txt" }), "Mended."], {}, { api });
    expect([run.code, run.stdout]).toEqual([0, "Mended.\n"]);
    expect(run.stderr).toContain("+hello");
    expect(run.requests[2].results).toEqual([{ exit_code: 0, stdout: "hello\n", stderr: "" }]);
  });
});
