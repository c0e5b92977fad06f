// A scripted reply as the events of each protocol. The last entry of each list closes the stream.

const pieces = (text = "") => text.match(/[\s\S]{1,7}/gu) ?? [];
export const sse = (event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;
export const SIGNATURE = "signed-by-the-scripted-model";

function chat({ text, thinking, calls, stop, usage }) {
  const chunk = (delta, finish_reason = null) => sse({ choices: [{ index: 0, delta, finish_reason }] });
  const counts = { prompt_tokens: usage.input, completion_tokens: usage.output };
  return [
    ...pieces(thinking).map((reasoning_content) => chunk({ reasoning_content })),
    ...pieces(text).map((content) => chunk({ content })),
    ...calls.map(({ id, name, json }, index) => chunk({ tool_calls: [{ index, id, function: { name, arguments: json } }] })),
    `${chunk({}, stop ?? (calls.length ? "tool_calls" : "stop"))}${sse({ choices: [], usage: counts })}data: [DONE]\n\n`,
  ];
}

function responses({ text, thinking, calls, stop, usage }) {
  const output = [
    ...(thinking
      ? [{ type: "reasoning", summary: [{ type: "summary_text", text: thinking }], encrypted_content: SIGNATURE }]
      : []),
    ...(text ? [{ type: "message", role: "assistant", content: [{ type: "output_text", text }] }] : []),
    ...calls.map(({ id, name, json }) => ({ type: "function_call", call_id: id, name, arguments: json })),
  ];
  const status = stop === "length" ? "incomplete" : "completed";
  const response = { status, output, usage: { input_tokens: usage.input, output_tokens: usage.output } };
  return [
    ...pieces(thinking).map((delta) => sse({ type: "response.reasoning_summary_text.delta", delta })),
    ...pieces(text).map((delta) => sse({ type: "response.output_text.delta", delta })),
    ...output.map((item, output_index) => sse({ type: "response.output_item.done", output_index, item })),
    sse({ type: `response.${status}`, response }),
  ];
}

function messages({ text, thinking, calls, stop, usage }) {
  const thought = [
    { type: "thinking_delta", thinking },
    { type: "signature_delta", signature: SIGNATURE },
  ];
  const blocks = [
    ...(thinking ? [[{ type: "thinking", thinking: "" }, thought]] : []),
    ...(text ? [[{ type: "text", text: "" }, pieces(text).map((piece) => ({ type: "text_delta", text: piece }))]] : []),
    ...calls.map(({ id, name, json }) => [
      { type: "tool_use", id, name, input: {} },
      [{ type: "input_json_delta", partial_json: json }],
    ]),
  ];
  const stop_reason = stop === "length" ? "max_tokens" : (stop ?? (calls.length ? "tool_use" : "end_turn"));
  return [
    sse({ type: "message_start", message: { usage: { input_tokens: usage.input } } }),
    ...blocks.flatMap(([content_block, deltas], index) => [
      sse({ type: "content_block_start", index, content_block }),
      ...deltas.map((delta) => sse({ type: "content_block_delta", index, delta })),
    ]),
    sse({ type: "message_delta", delta: { stop_reason }, usage: { output_tokens: usage.output } }) +
      sse({ type: "message_stop" }),
  ];
}

export const STREAMS = { chat, responses, messages };
