import { describe, expect, test } from "vitest";
import { buildUserMessage } from "../../src/core/attachments.js";
import { flatPng } from "../support/media.js";
import { APIS } from "../support/model.js";
import { Project } from "../support/project.js";
import { wire } from "../support/wire.js";

const image = (name) => ({ type: "image", name, mimeType: "image/png", data: name.repeat(500) });
const DOCUMENT = { type: "document", name: "a.pdf", mimeType: "application/pdf", data: "JVBERi0x", pages: 1, text: "Due: 7" };
const refuse = (message, status = 400) => ({ status, body: { error: { type: "invalid_request_error", message } } });
const listImages = ({ raw }) => ["AAAA", "BBBB", "CCCC"].filter((name) => raw.includes(name.repeat(500)));

describe.each(APIS)("%s", (api) => {
  async function send(script, attachments = ["AAAA", "BBBB", "CCCC"].map(image), text = "Look.") {
    const { ask, requests } = await wire(api, script);
    const warnings = [];
    const reply = await ask({ messages: [buildUserMessage(text, attachments)] }, { onWarning: (each) => warnings.push(each) });
    return { reply, warnings, requests, last: requests.at(-1) };
  }

  test.each([refuse("At most 2 image(s) may be provided"), refuse("Request Entity Too Large", 413)])(
    "the oldest image goes first, with a warning (%#)",
    async (refusal) => {
      const { last, warnings } = await send((request) => (listImages(request).length > 2 ? refusal : "Done."));
      expect(listImages(last)).toEqual(["BBBB", "CCCC"]);
      expect(warnings).toEqual(["The provider refused the image AAAA, so it is left out."]);
    },
  );

  test("the image that the error names goes first", async () => {
    const place = {
      chat: "messages[0].content[3].image_url",
      responses: "input[0].content[3]",
      messages: "messages.0.content.3.image",
    };
    const { last } = await send((request) =>
      listImages(request).includes("BBBB") ? refuse(`${place[api]}: bad image`) : "Done.",
    );
    expect(listImages(last)).toEqual(["AAAA", "CCCC"]);
  });

  test("a refused PDF is replaced by its text, and the images stay", async () => {
    const refusal = refuse("unknown variant `file`, expected one of `text`, `image_url`");
    const { last } = await send(({ raw }) => (raw.includes(DOCUMENT.data) ? refusal : "Done."), [image("AAAA"), DOCUMENT]);
    expect([listImages(last), last.raw.includes("Due: 7")]).toEqual([["AAAA"], true]);
  });

  test("an image that is refused inside the stream is left out too", async () => {
    const stream = `event: error\ndata: ${JSON.stringify(refuse("At most 2 image(s) may be provided").body)}\n\n`;
    const { last, reply } = await send((request) => (listImages(request).length > 2 ? { stream } : "Done."));
    expect([listImages(last), reply.stopReason]).toEqual([["BBBB", "CCCC"], "stop"]);
  });

  test.each([refuse("This model does not support image input."), refuse("Request Entity Too Large", 413)])(
    "an image that the request needs is never left out (%#)",
    async (refusal) => {
      const { ask, requests } = await wire(api, (request) => (listImages(request).length ? refusal : "Done."));
      const [needed, other] = ["AAAA", "BBBB"].map(image);
      const reply = await ask({ messages: [buildUserMessage("Look.", [needed, other])] }, { requiredMedia: [needed] });
      expect(reply.error).toMatchObject({ kind: "provider", message: expect.stringContaining("refused the image AAAA") });
      expect(requests.map(listImages)).toEqual([["AAAA", "BBBB"], ["AAAA"]]);
    },
  );

  test("a PDF that the request needs is not replaced by its text", async () => {
    const { ask, requests } = await wire(api, () => refuse("This model takes no PDF."));
    const reply = await ask({ messages: [buildUserMessage("Look.", [DOCUMENT])] }, { requiredMedia: [DOCUMENT] });
    expect([reply.error.message, requests.length]).toEqual([expect.stringContaining("Use a model that takes PDFs"), 1]);
  });

  test("an error about a tool drops no image", async () => {
    const { warnings, requests } = await send(() => refuse("Invalid schema for function 's__draw_image'"));
    expect([warnings, requests.length]).toEqual([[], 1]);
  });

  test("a 413 over text is still an overflow", async () => {
    const { reply, requests } = await send([refuse("Too large", 413)], [image("AAAA")], "word ".repeat(20_000));
    expect([reply.error.kind, requests.length]).toEqual(["overflow", 1]);
  });
});

test("a run fails if its attachment is refused, also when it is resumed, and a new message goes on without it", async () => {
  const project = new Project({ "scan.png": flatPng(9, 9) });
  await project.agent(({ raw }) => (raw.includes("image_url") ? refuse("This model has no vision.") : "Done."));
  const first = await project.odd(["run", "agents/agent.yaml", "Read it.", "--attach", "scan.png"]);
  expect(first.stderr).toContain("refused the image scan.png");
  const later = [await project.odd(["resume", "last"]), await project.odd(["resume", "last", "Never mind."])];
  expect([first, ...later].map(({ code }) => code)).toEqual([1, 1, 0]);
});
