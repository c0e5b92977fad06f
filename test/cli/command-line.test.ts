import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { type Arguments, dispatch } from "../../src/cli/command-line.js";
import { COMMANDS } from "../../src/cli/commands/index.js";
import { ODD, Project } from "../support/project.js";

/** What the real commands would be handed. */
async function parse(...argv) {
  let given: Arguments | undefined;
  const load = async () => async (args) => {
    given = args;
    return 0;
  };
  const specs = COMMANDS.map((spec) => ({ ...spec, load }));
  await dispatch(argv, specs, "About.");
  return given;
}

test("words and values stay as they were typed", async () => {
  const args = await parse(
    "run",
    "a.yaml",
    "007",
    "--model",
    "4.10",
    "-qy",
    "true",
    "-",
    "-5",
    "--input=a=b",
    "--input",
    "c=",
    "--",
    "--force",
  );
  expect(args.words).toEqual(["a.yaml", "007", "true", "-", "-5", "--force"]);
  expect([args.text("model"), args.all("input"), args.has("quiet"), args.has("yes")]).toEqual([
    "4.10",
    ["a=b", "c="],
    true,
    true,
  ]);
});

test("any words after -- are the task", () =>
  fc.assert(
    fc.asyncProperty(fc.array(fc.oneof(fc.string(), fc.constantFrom("--", "--help", "-q", "1e3"))), async (words) => {
      expect((await parse("run", "a.yaml", "--", ...words)).words).toEqual(["a.yaml", ...words]);
    }),
  ));

test.each([
  ["rnu a.yaml", 'did you mean "run"?'],
  ["a.yaml", 'did you mean "odd run a.yaml"?'],
  ["--quiet run a.yaml", "A command must come before --quiet."],
  ["run", "Missing <file>.\nUsage: odd run"],
  ["run a.yaml --qiuet", "Did you mean --quiet?"],
  ["run a.yaml -model m", "Did you mean --model?"],
  ["run a.yaml -x", "Words after -- are taken as they are."],
  ["run a.yaml --constructor.prototype.x=1", "Unknown option"],
  ["run a.yaml --yes=no", "--yes takes no value."],
  ["show last extra", 'Unexpected word "extra".'],
])("odd %s is refused with advice", async (line, advice) => {
  await expect(parse(...line.split(" "))).rejects.toThrow(advice);
});

test("a value that is missing or none of the choices is refused", async () => {
  const args = await parse("run", "a.yaml", "--model", "--root=", "--format", "xml", "--isolation", "NONE");
  expect(() => args.text("model")).toThrow("--model needs a value.");
  expect(() => args.text("root")).toThrow("--root needs a value.");
  expect(() => args.choice("format", ["text", "json"])).toThrow("Use text or json.");
  expect(args.choice("isolation", ["auto", "none"])).toBe("none");
});

test.each(COMMANDS.map((spec) => [spec.usage.split(" ")[0], spec]))(
  "%s has help, and examples that it takes",
  async (name, spec) => {
    const printed = [];
    const spies = (["log", "info"] as const).map((method) =>
      vi.spyOn(console, method).mockImplementation((text) => printed.push(text)),
    );
    onTestFinished(() => spies.forEach((spy) => void spy.mockRestore()));
    expect(await parse(name, "--help")).toBeUndefined();
    for (const text of [spec.description, ...Object.keys(spec.flags ?? {}), ...spec.examples])
      expect(printed.join("\n")).toContain(text);
    for (const example of spec.examples) {
      const words = example.slice(example.indexOf(`odd ${name}`)).match(/"[^"]*"|\S+/g);
      expect(await parse(...words.slice(1))).toBeDefined();
    }
  },
);

test("odd alone lists the commands, and --version prints a version", async () => {
  const project = new Project();
  const [help, version] = await Promise.all([project.odd([]), project.odd(["--version"])]);
  expect([help.code, help.stderr]).toEqual([0, ""]);
  for (const { usage } of COMMANDS) expect(help.stdout).toContain(usage);
  expect(version.stdout).toMatch(/^\d+\.\d+\.\d+\n$/);
});

test.each(["run a.yaml go", "validate", "test", "batch a.yaml r.csv --root .", "resume last", "doctor"])(
  "%s says so if the current directory is gone",
  (words) => {
    const said = new Project().sh(`mkdir gone; cd gone; rmdir ../gone; '${process.execPath}' '${ODD}' ${words} 2>&1 || echo $?`);
    expect(said).toMatch(/Cannot find the current directory.*\n.*folder that exists.\n2\n$/);
  },
);
