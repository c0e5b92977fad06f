import { chromium } from "playwright-core";
import { onPath } from "./needs.js";

/** The Chromium on PATH, with its background network traffic off. */
export function launchBrowser() {
  const args = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
  ];
  return chromium.launch({ executablePath: onPath("chromium", "chromium-browser", "google-chrome"), args });
}
