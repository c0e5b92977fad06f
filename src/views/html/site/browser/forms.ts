import { setBusy, showNotice } from "./notice.js";

const NAME_KEY = "odd-name";
const TIMEOUT_MS = 60_000;

function readUpload(file: File): Promise<{ name: string; data: string }> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, data: String(reader.result).replace(/^.*,/, "") });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

async function readBody(form: HTMLFormElement, submitter: HTMLElement | null): Promise<Record<string, unknown>> {
  const body: Record<string, unknown> = {};
  const inputs: Record<string, unknown> = {};
  for (const [name, value] of new FormData(form, submitter)) {
    // An empty text is a value. Any other empty field leaves the input's default in place.
    const isGiven = value instanceof File ? value.name : value || form.elements.namedItem(name) instanceof HTMLTextAreaElement;
    if (!isGiven) continue;
    if (name.startsWith("inputs."))
      inputs[name.slice("inputs.".length)] = value instanceof File ? await readUpload(value) : value;
    else body[name] = name === "approved" || name === "patch" ? value === "true" : value;
  }
  if (body.approved === false) delete body.answer;
  return "agent" in body ? { ...body, inputs } : body;
}

/** Resolves to the id of the run. Rejects with a message for the person. */
async function send(form: HTMLFormElement, body: Record<string, unknown>): Promise<string> {
  // If the response is lost and the person sends the form again, the key keeps that from starting a second run.
  form.dataset.idempotencyKey ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
  const headers = { "content-type": "application/json", "idempotency-key": form.dataset.idempotencyKey };
  const options = { method: "POST", headers, body: JSON.stringify(body), signal: AbortSignal.timeout(TIMEOUT_MS) };
  const response = await fetch(form.action, options).catch(() => undefined);
  const answer = await response?.json().catch(() => undefined);
  if (!response?.ok || !answer) throw new Error(answer?.error?.message ?? "The server did not answer. Try again.");
  delete form.dataset.idempotencyKey;
  return answer.id;
}

async function submit(form: HTMLFormElement, submitter: HTMLElement | null, onSent: () => void): Promise<void> {
  setBusy(form, true);
  form.querySelector("[role=alert]")?.remove();
  try {
    const body = await readBody(form, submitter);
    const id = await send(form, body);
    if ("agent" in body) return location.assign(`runs/${id}`);
    if (typeof body.by === "string") localStorage.setItem(NAME_KEY, body.by);
    form.reset();
    showNotice(form.dataset.done ?? "");
    // Only the box for a message stays on the page, so the focus leaves any other form.
    if (!("text" in body)) document.querySelector("main")?.focus({ preventScroll: true });
    onSent();
  } catch (error) {
    const problem = { className: "problem", role: "alert", textContent: (error as Error).message };
    form.appendChild(Object.assign(document.createElement("p"), problem)).scrollIntoView({ block: "nearest" });
  } finally {
    setBusy(form, false);
  }
}

/** Fills in the name that the person gave last time. */
export function fillNames(): void {
  for (const input of document.querySelectorAll<HTMLInputElement>("input[name=by]"))
    input.defaultValue = localStorage.getItem(NAME_KEY) ?? "";
}

export function enableForms(onSent: () => void): void {
  fillNames();
  document.addEventListener("submit", (event) => {
    const form = event.target as HTMLFormElement;
    if (form.dataset.done === undefined) return;
    event.preventDefault();
    if (!form.querySelector("[aria-disabled]")) void submit(form, event.submitter, onSent);
  });
}
