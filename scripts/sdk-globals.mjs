// Stand-ins for two web globals, in the command's bundles of the providers' SDKs.
// Naming either makes Node load all of its own fetch, which odd does not use: that is a quarter of the start-up.
export { Headers } from "headers-polyfill";

/** The SDKs ask whether a body is a form. odd sends none. */
export class FormData {}
