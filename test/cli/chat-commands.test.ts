import { describe, expect, test } from "vitest";
import { has } from "../support/needs.js";
import { Project } from "../support/project.js";
import { oddLine, Terminal } from "../support/terminal.js";

const RUN = ["run", "agents/agent.yaml"];
const counting = (_request, index) => `Answer ${index + 1}.`;
const texts = ({ history }) => history.map(({ text }) => text);

describe.skipIf(!has.tmux)("the chat", () => {
  test("/model and /clear last through a resume, and so does the history of lines", async () => {
    const project = new Project();
    const { requests } = await project.agent(counting);
    await project.odd([...RUN, "The task."]);
    const terminal = new Terminal(project, oddLine(["resume", "last"]));
    await terminal.prompts("Answer 1.");
    terminal.press("Up", "Enter");
    await terminal.prompts("Answer 2.");
    await terminal.say("/mod\t cheap", "The model is now openai/cheap.");
    await terminal.say("/model two words", "Usage: /model [ID]");
    await terminal.say("/modle cheap", 'did you mean "/model"?');
    await terminal.say(" /tmp is full", "Answer 3.");
    await terminal.say("/clear", "The context is empty.");
    terminal.press("C-d");
    await terminal.exits(0);

    expect((await project.odd(["resume", "last", "Fresh."])).code).toBe(0);
    expect(requests.map(({ body }) => body.model)).toEqual(["scripted", "scripted", "cheap", "cheap"]);
    expect(texts(requests[2])).toEqual(["The task.", "Answer 1.", "The task.", "Answer 2.", " /tmp is full"]);
    expect(texts(requests[3])).toEqual(["Fresh."]);
    expect((await project.odd(["show", "last"])).stdout).toMatch(/chose the model openai\/cheap[\s\S]*cleared the context/);
  });

  test("a skill, a mention and --attach go with a message, and a bad file sends nothing", async () => {
    const project = new Project({
      "agents/skills/review/SKILL.md": "---\nname: review\ndescription: Reviews code.\n---\nLook for typos.\n",
      "root/src/sum.js": "the sum",
      "brief.txt": "the brief",
    });
    const { requests } = await project.agent(counting, { skills: ["./skills/review"] });
    const terminal = new Terminal(project, oddLine([...RUN, "--attach", "brief.txt"]));
    await terminal.prompts("brief.txt (text, 1 kB) goes with your next message.");
    await terminal.say("/rev\t @new.js", "Cannot attach new.js: there is no such file.");
    expect(requests).toHaveLength(0);

    project.write({ "root/new.js": "the new" });
    terminal.press("Up", "Enter");
    await terminal.prompts("Answer 1.");
    expect(texts(requests[0])[0]).toMatch(/Look for typos[\s\S]*the brief[\s\S]*the new[\s\S]*\/review @new.js$/);
    await terminal.say("And @sr\ts\t?", "Answer 2.");
    expect(texts(requests[1]).at(-1)).toBe('<attachment name="sum.js">\nthe sum\n</attachment>\nAnd @src/sum.js?');
  });

  test("a resize leaves one copy of the streaming text and of the typed line", async () => {
    const project = new Project();
    await project.agent([{ text: `开头${"汉字".repeat(40)}结尾`, breaks: "hang" }]);
    const terminal = new Terminal(project, oddLine(RUN), { columns: 120 });
    await terminal.prompts("/help");
    terminal.type("Go.\r");
    await terminal.shows("结尾");
    const resize = async (columns) => {
      const before = terminal.bytes().split("结尾").length;
      terminal.resize(columns);
      await expect.poll(() => terminal.bytes().split("结尾").length, { timeout: 30_000 }).toBeGreaterThan(before);
    };
    await resize(61);
    terminal.press("C-c");
    expect((await terminal.prompts("Stopped.")).split("开头")).toHaveLength(2);

    terminal.type(`输入${"汉字".repeat(40)}结尾`);
    await terminal.shows(/输入[\s\S]*结尾/);
    await resize(120);
    await resize(50);
    expect(terminal.text().match(/context|输入/g)).toEqual(["context", "输入"]);
  });
});
