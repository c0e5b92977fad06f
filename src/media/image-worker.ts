// Checks and scales images. It is a bundle of its own, which decoder.ts runs in a worker thread.
import type { PhotonImage } from "@silvia-odwyer/photon-node";
import { imageSize } from "image-size";
import { orUndefined } from "../util/errors.js";
import { MAX_IMAGE_PIXELS } from "../util/size-limits.js";
import type { ImageJob, ImageResult } from "./image.js";
import { serveJobs } from "./serve-jobs.js";

/** Providers refuse a larger image, and keep refusing for as long as it is in the history. */
const MAX_SENT_BYTES = 3_750_000;
const MAX_SENT_SIDE = 8000;
/** OpenAI counts squares of 32 pixels, and refuses an image that has more than this. */
const MAX_SENT_PATCHES = 30_000;
/** Providers accept no longer side than this in a request with many images. */
const SCALED_SIDE = 2000;
const JPEG_QUALITY = 80;
const DAMAGED = "it is a damaged image, or of a variant that odd cannot decode";

type Photon = typeof import("@silvia-odwyer/photon-node");

/** Applies a photo's EXIF orientation, which is lost when it is encoded again, and puts it on white, as JPEG has no alpha. */
function flatten(photon: Photon, image: PhotonImage, orientation = 1): PhotonImage {
  const [width, height, from] = [image.get_width(), image.get_height(), image.get_raw_pixels()];
  const isTransposed = orientation >= 5;
  const [flipsX, flipsY] = [[2, 3, 7, 8].includes(orientation), [3, 4, 6, 7].includes(orientation)];
  const to = new Uint8Array(from.length).fill(255);
  for (let pixel = 0; pixel < width * height; pixel++) {
    const x = flipsX ? width - 1 - (pixel % width) : pixel % width;
    const y = flipsY ? height - 1 - Math.floor(pixel / width) : Math.floor(pixel / width);
    const target = isTransposed ? x * height + y : y * width + x;
    const opacity = (from[pixel * 4 + 3] ?? 255) / 255;
    for (let channel = 0; channel < 3; channel++)
      to[target * 4 + channel] = 255 - (255 - (from[pixel * 4 + channel] ?? 0)) * opacity;
  }
  return isTransposed ? new photon.PhotonImage(to, height, width) : new photon.PhotonImage(to, width, height);
}

/** Scales an image down to a PNG, which keeps small text sharp. A photo, or a PNG that is too large, becomes a JPEG. */
function scaleDown(photon: Photon, image: PhotonImage, side: number, isPhoto: boolean, orientation?: number): ImageResult {
  const ratio = Math.min(1, side / Math.max(image.get_width(), image.get_height()));
  const shrink = (length: number): number => Math.max(1, Math.round(length * ratio));
  const resized = photon.resize(image, shrink(image.get_width()), shrink(image.get_height()), photon.SamplingFilter.Triangle);
  const upright = flatten(photon, resized, orientation);
  const size = { width: upright.get_width(), height: upright.get_height() };
  const png = isPhoto ? undefined : upright.get_bytes();
  const isPng = png !== undefined && png.length <= MAX_SENT_BYTES;
  const scaled = isPng ? png : upright.get_bytes_jpeg(JPEG_QUALITY);
  for (const each of [resized, upright]) each.free();
  if (scaled.length > MAX_SENT_BYTES) return scaleDown(photon, image, side * 0.7, true, orientation);
  return { mimeType: isPng ? "image/png" : "image/jpeg", ...size, scaled };
}

serveJobs(async ({ bytes, mimeType, verify, maxSide = MAX_SENT_SIDE }: ImageJob): Promise<ImageResult> => {
  const { width, height, orientation } = orUndefined(() => imageSize(Buffer.from(bytes))) ?? {};
  const patches = Math.ceil((width ?? 0) / 32) * Math.ceil((height ?? 0) / 32);
  const fits = bytes.length <= MAX_SENT_BYTES && Math.max(width ?? 0, height ?? 0) <= maxSide && patches <= MAX_SENT_PATCHES;
  if (fits && !verify) return { mimeType, width, height };
  if (!width || !height) throw new Error(DAMAGED);
  if (width * height > MAX_IMAGE_PIXELS)
    throw new Error(`it has ${width}×${height} pixels, more than the limit of ${MAX_IMAGE_PIXELS / 1e6} megapixels`);

  const photon = await import("@silvia-odwyer/photon-node");
  const image = orUndefined(() => photon.PhotonImage.new_from_byteslice(bytes));
  if (!image) throw new Error(DAMAGED);
  try {
    if (fits) return { mimeType, width, height };
    return scaleDown(photon, image, Math.min(maxSide, SCALED_SIDE), mimeType === "image/jpeg", orientation);
  } finally {
    image.free();
  }
});
