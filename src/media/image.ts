import type { ImageBlock } from "../core/messages.js";
import { Decoder } from "./decoder.js";
import { detectImageType } from "./detect.js";

export interface ImageJob {
  bytes: Uint8Array;
  mimeType: string;
  /** Whether to decode even an image that needs no scaling, to find damage. */
  verify: boolean;
  /** The longest side that a provider has said it takes. */
  maxSide?: number;
}

/** `scaled` is absent if the image can be sent as it is. */
export type ImageResult = Omit<ImageBlock, "type" | "data"> & { scaled?: Uint8Array };

const decoder = new Decoder<ImageJob, ImageResult>("dist/image-worker.cjs", 1024);

/** Returns the image at a size that every provider accepts, or undefined if the bytes are not an image. */
export async function prepareImage(
  bytes: Buffer,
  { signal, verify = false, maxSide }: { signal?: AbortSignal; verify?: boolean; maxSide?: number },
): Promise<{ image: ImageBlock; isScaled: boolean } | undefined> {
  const mimeType = detectImageType(bytes);
  if (!mimeType) return undefined;
  const { scaled, ...facts } = await decoder.decode({ bytes, mimeType, verify, maxSide }, signal);
  const data = (scaled ? Buffer.from(scaled) : bytes).toString("base64");
  return { image: { type: "image", ...facts, data }, isScaled: scaled !== undefined };
}
