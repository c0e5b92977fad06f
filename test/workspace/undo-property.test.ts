import { expect, test } from "vitest";
import { changeAtRandom, describeTree, seededRandom } from "../support/file-changes.js";
import { TestHarness } from "../support/in-process.js";

test.each([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12])(
  "random changes, then undo, give back the same tree (seed %i)",
  async (seed) => {
    const random = seededRandom(seed);
    const script = ({ results }) => (results.length ? "Done." : { calls: [{ name: "change" }] });
    const project = new TestHarness(script, { checkpoints: true }, { "outside/kept": "kept\n" });
    const root = project.path("root");
    const change = (count) => changeAtRandom(root, project.path("outside"), random, count);
    project.tools = [
      { name: "change", description: "Changes files.", parameters: { type: "object" }, execute: () => change(12) },
    ];
    change(40);
    const outside = describeTree(project.path("outside"));

    const session = await project.open();
    const trees = [];
    for (let message = 0; message < 4; message++) {
      trees.push(describeTree(root));
      expect((await session.send("Change things.")).status).toBe("done");
    }
    for (const tree of trees.reverse()) {
      await session.undo();
      expect(describeTree(root)).toEqual(tree);
    }
    await expect(session.undo()).rejects.toThrow("nothing to undo");
    await session.close();
    expect(describeTree(project.path("outside"))).toEqual(outside);
  },
);
