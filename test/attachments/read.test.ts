import { randomBytes } from "node:crypto";
import { PhotonImage } from "@silvia-odwyer/photon-node";
import { expect, test } from "vitest";
import { isBinaryInput } from "../../src/media/detect.js";
import { readAttachment, readAttachments } from "../../src/runtime/attachments/attachments.js";
import { createLoadContext } from "../support/definitions.js";
import { encryptedPdf, flatPng, pdf, pdfBomb, png } from "../support/media.js";
import { Project } from "../support/project.js";

const read = (name, content, signal) => readAttachment({ name, bytes: Buffer.from(content) }, {}, signal);
const decode = ({ data }) => PhotonImage.new_from_byteslice(Buffer.from(data, "base64"));
const jpeg = (bytes) => Buffer.from(PhotonImage.new_from_byteslice(bytes).get_bytes_jpeg(90));

test("a file's kind comes from its content, and what fits is sent unchanged", async () => {
  const [image, document] = [flatPng(3, 2), pdf(["One", "Two"])];
  expect(await read("a/shot.jpg", image)).toEqual({
    type: "image",
    name: "shot.jpg",
    mimeType: "image/png",
    width: 3,
    height: 2,
    data: image.toString("base64"),
  });
  expect(await read("scan", document)).toMatchObject({
    pages: 2,
    text: "[page 1]\nOne\n[page 2]\nTwo\n",
    data: document.toString("base64"),
  });
  expect(await read("a.txt", Buffer.from("\ufeffé\r\n", "utf16le"))).toEqual({ type: "text", name: "a.txt", text: "é\n" });
});

test.each([
  ["a.txt", () => "", "it is empty"],
  ["a.txt", () => " \n", "it is empty"],
  ["a.txt", () => "a".repeat(11e6), "limit of 10 MB"],
  ["a.zip", () => "PK\x03\x04\0\0", "not a PNG, JPEG, GIF or WebP image"],
  ["a.png", () => "<html>Not found</html>", "not really a .png file"],
  ["a.png", () => png(64, 64, () => randomBytes(64)).subarray(0, 2000), "damaged image"],
  ["a.jpg", () => jpeg(png(64, 64, () => randomBytes(64))).subarray(0, 2000), "damaged image"],
  ["a.png", () => png(60_000, 60_000), "limit of 52 megapixels"],
  ["a.pdf", encryptedPdf, "needs a password"],
  ["a.pdf", () => pdf(["One"]).subarray(0, 150), "damaged PDF"],
  ["a.pdf", () => pdf([{ stream: "not compressed", filter: "/FlateDecode" }]), "damaged PDF"],
  ["a.pdf", () => pdf(Array(1001).fill("a")), "limit of 1000"],
  ["a.pdf", pdfBomb, "limit of 384 MB of memory"],
])("%s is refused (%#)", async (name, make, reason) => {
  await expect(read(name, make())).rejects.toThrow(new RegExp(`^Cannot attach ${name}: .*${reason}`));
});

test("an abort stops the decoder, and the next file is read", async () => {
  await expect(read("a.pdf", pdfBomb(), AbortSignal.timeout(50))).rejects.toMatchObject({ name: "TimeoutError" });
  expect((await read("b.pdf", pdf(["Fine"]))).text).toContain("Fine");
});

test("a path must be a regular file that is not hidden, and the files must fit one message", async () => {
  const project = new Project({ ".env": "KEY=1", ".env.local": "KEY=1", ".env.example": "KEY=", big: "a".repeat(8e6) });
  project.sh("mkfifo pipe; ln -s .env notes.txt; truncate -s 1G huge");
  const readAll = (...paths) => readAttachments(paths, createLoadContext(project));
  const reasons = { none: "no such file", root: "folder", pipe: "regular file", huge: "limit of 50 MB" };
  for (const [path, reason] of Object.entries(reasons)) await expect(readAll(path)).rejects.toThrow(reason);
  for (const path of [".env", ".env.local", "notes.txt"]) await expect(readAll(path)).rejects.toThrow("hidden");
  expect(await readAll(".env.example")).toHaveLength(1);
  await expect(readAll("big", "big", "big")).rejects.toThrow("limit of 20 MB");
});

test("an image with too long a side or too many bytes is scaled down", async () => {
  expect(await read("a.png", flatPng(9000, 90))).toMatchObject({ mimeType: "image/png", width: 2000, height: 20 });
  const noisy = await read(
    "a.png",
    png(2100, 2100, () => randomBytes(2100)),
  );
  expect(Buffer.byteLength(noisy.data, "base64")).toBeLessThan(3_750_000);
  expect(decode(noisy).get_width()).toBe(noisy.width);
});

test.each([
  [1, "left"],
  [3, "right"],
  [6, "top"],
  [8, "bottom"],
])("a scaled photo with the EXIF orientation %i is upright", async (orientation, whiteSide) => {
  const photo = jpeg(png(8800, 44, () => Buffer.alloc(8800).fill(255, 0, 4400)));
  const exif = Buffer.from(`ffe100224578696600004d4d002a0000000800010112000300000001000${orientation}000000000000`, "hex");
  const image = decode(await read("a.jpg", Buffer.concat([photo.subarray(0, 20), exif, photo.subarray(20)])));
  const sides = image.get_width() > image.get_height() ? ["left", "right"] : ["top", "bottom"];
  expect(sides[image.get_raw_pixels()[0] > 128 ? 0 : 1]).toBe(whiteSide);
});

test("standard input with colour codes, Latin-1 or UTF-16 is text, and compressed data is not", () => {
  const texts = [Buffer.from("\x1b[31mcaf\xe9\x1b[0m\r\n", "latin1"), Buffer.from("\ufeffa", "utf16le"), Buffer.alloc(0)];
  expect(texts.map(isBinaryInput)).toEqual([false, false, false]);
  expect([Buffer.from("a\0b"), Buffer.from("\x1f\x8b\x08\x02\xff\x11", "latin1")].map(isBinaryInput)).toEqual([true, true]);
});
