import { type ApprovalRequest, checkAnswer, type Decision, isQuestion } from "../core/approval.js";
import { UserError } from "../util/errors.js";
import { joinWords, quote } from "../util/words.js";

/** The request was never made, already has an answer, or has expired. */
export class ClosedRequestError extends UserError {}

/** A question takes an answer and any other request an approval. Both can be denied. */
const fits = (request: ApprovalRequest, { approved, answer }: Decision): boolean =>
  !approved || isQuestion(request) === (answer !== undefined);

function listIds(requests: ApprovalRequest[]): string {
  const ids = requests.map(({ id }) => id);
  return joinWords(ids, "and");
}

/** Chooses the open requests that a decision is for: the `wanted` ones, or else all that it fits. */
export function selectRequests(runId: string, open: ApprovalRequest[], wanted: string[], decision: Decision): ApprovalRequest[] {
  if (!open.length)
    throw new ClosedRequestError(`Run ${runId} is not waiting for an answer.`, `\`odd show ${runId}\` shows what was decided.`);
  const unknown = wanted.find((each) => !open.some(({ id }) => id === each));
  if (unknown !== undefined)
    throw new ClosedRequestError(`Run ${runId} has no open request ${quote(unknown)}.`, `It waits for ${listIds(open)}.`);

  const named = open.filter(({ id }) => !wanted.length || wanted.includes(id));
  const selected = named.filter((request) => fits(request, decision));
  const misfit = named.find((request) => !selected.includes(request));
  if (misfit && (wanted.length || !selected.length)) {
    const [need, command] = isQuestion(misfit)
      ? ["is a question, which needs an answer", `odd answer ${runId} TEXT`]
      : ["is no question, and needs an approval", `odd approve ${runId}`];
    throw new UserError(`${misfit.id} ${need}.`, `Give it with: ${command} --only ${misfit.id}`);
  }
  const { answer } = decision;
  if (answer === undefined) return selected;
  if (selected.length > 1 && !wanted.length)
    throw new UserError(`Run ${runId} has several questions: ${listIds(selected)}.`, "Name the one that you answer with --only.");
  const [problem] = selected.filter(isQuestion).flatMap((question) => checkAnswer(question, answer) ?? []);
  if (problem) throw new UserError(problem);
  return selected;
}
