// Small real images and PDFs.
import zlib from "node:zlib";

function chunk(type, data) {
  const out = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
  out.writeUInt32BE(data.length);
  // The end of a gzip stream holds the CRC-32 of its content.
  const gzip = zlib.gzipSync(out.subarray(4, -4), { level: 0 });
  out.writeUInt32BE(gzip.readUInt32LE(gzip.length - 8), out.length - 4);
  return out;
}

/** A grey PNG. `row(y)` gives the bytes of a row; without it the file has a header and no pixels. */
export function png(width, height, row) {
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 8, 0, 0, 0, 0]);
  header.writeUInt32BE(width);
  header.writeUInt32BE(height, 4);
  const rows = row ? Array.from({ length: height }, (_, y) => Buffer.concat([Buffer.alloc(1), row(y)])) : [];
  const pixels = zlib.deflateSync(Buffer.concat(rows), { level: 1 });
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", header),
    chunk("IDAT", pixels),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

export const flatPng = (width, height, grey = 0) => png(width, height, () => Buffer.alloc(width, grey));

/** A page is its text, or `{ stream, filter }`. */
export function pdf(pages, trailer = "") {
  const resources = "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >>";
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    `<< /Type /Pages /Kids [${pages.map((_, n) => `${3 + 2 * n} 0 R`).join(" ")}] /Count ${pages.length} >>`,
    ...pages.flatMap((page, n) => {
      const { stream, filter = "[]" } = typeof page === "string" ? { stream: `BT /F 9 Tf 9 700 Td (${page}) Tj ET` } : page;
      return [
        `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] ${resources} /Contents ${4 + 2 * n} 0 R >>`,
        `<< /Length ${stream.length} /Filter ${filter} >>\nstream\n${stream.toString("latin1")}\nendstream`,
      ];
    }),
  ];
  let file = "%PDF-1.5\n";
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [n, object] of objects.entries()) {
    table += `${String(file.length).padStart(10, "0")} 00000 n \n`;
    file += `${n + 1} 0 obj\n${object}\nendobj\n`;
  }
  const end = `trailer\n<< /Root 1 0 R /Size ${objects.length + 1} ${trailer} >>\nstartxref\n${file.length}\n%%EOF\n`;
  return Buffer.from(file + table + end, "latin1");
}

export function encryptedPdf() {
  const key = `<${"ab".repeat(32)}>`;
  return pdf(["secret"], `/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ${key} /U ${key} >>`);
}

/** A few kB that unpack to 4 GB of spaces. */
export function pdfBomb() {
  const block = zlib.deflateRawSync(Buffer.alloc(2 ** 22, " "), { finishFlush: zlib.constants.Z_FULL_FLUSH });
  const inner = Buffer.concat([Buffer.from([0x78, 0x9c]), ...Array(1024).fill(block), Buffer.from([3, 0])]);
  return pdf([{ stream: zlib.deflateSync(inner), filter: "[/FlateDecode /FlateDecode]" }]);
}
