// Times a workflow's script steps against an agent's tool turns, and 1,000 items against 100. Build first.
import { converse, inScratch, inTurns, timeNode } from "./measure.mjs";
import { ODD, RUNNERS } from "./runners.mjs";

const STEPS = 200;

const timeWorkflow = (steps) =>
  inScratch(async (scratch) => (await timeNode([ODD, "run", scratch.write("w.yaml", JSON.stringify({ steps }))], scratch)).wall);
const createScripts = (length) => Array.from({ length }, (_, n) => ({ run: `echo ${n}` }));
const createItems = (length) => [{ for_each: Array.from({ length }, (_, n) => n), run: 'echo "$N"', env: { N: "${{ item }}" } }];

const cases = {
  turn: async () => (await converse(RUNNERS.odd, STEPS)).turn,
  step: async () => ((await timeWorkflow(createScripts(STEPS + 1))) - (await timeWorkflow(createScripts(1)))) / STEPS,
  hundred: () => timeWorkflow(createItems(100)),
  thousand: () => timeWorkflow(createItems(1000)),
};
const { turn, step, hundred, thousand } = await inTurns(3, cases, async (measure) => ({ ms: await measure() }));

const row = (title, { ms }, name, other, budget) =>
  console.log(
    `| ${title} | ${ms.toFixed(1)} ms | ${name}, ${other.ms.toFixed(1)} ms | ${(ms / other.ms).toFixed(2)} | ${budget} |`,
  );
console.log("| | odd | Against | Ratio | odd's budget |\n| --- | --- | --- | --- | --- |");
row(`A script step, of ${STEPS}`, step, "a tool turn", turn, 1.5);
row("A run of 1,000 items", thousand, "100 items", hundred, 12);
