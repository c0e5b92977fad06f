// A project with an evaluation of a scripted agent.
import { getTask } from "./batch.js";
import { Project } from "./project.js";

export const listCases = (count) => Array.from({ length: count }, (_, n) => ({ id: `c${n}`, task: `case ${n}`, want: "yes" }));
export const getCaseNumber = (request) => Number(getTask(request).slice(5));

export class EvalProject extends Project {
  evaluation = (more = {}) =>
    this.write({
      "agents/agent.eval.yaml": { agent: "./agent.yaml", cases: listCases(3), scores: { right: "text == case.want" }, ...more },
    });

  /** Gives the model's requests. */
  async setUp(script, evaluation = {}, agent = { tools: [] }) {
    this.evaluation(evaluation);
    const model = await this.agent(script, agent, { provider: { retries: 0 } });
    const output = { type: "object", properties: { score: { type: "number" } }, required: ["score"] };
    const provider = model.provider(undefined, { retries: 0 });
    this.write({ "agents/judge.yaml": { provider, model: "judge", tools: ["read", "write"], output } });
    return model.requests;
  }

  /** Adds `report`, the JSON of the first evaluation, and `means`, those of its first arm. */
  async eval(...flags) {
    const run = await this.odd(["eval", "--format", "json", ...flags]);
    const report = run.code === 2 ? undefined : run.json().evals[0];
    const means = Object.fromEntries(Object.entries(report?.arms[0].scores ?? {}).map(([name, { mean }]) => [name, mean]));
    return { ...run, report, means };
  }
}
