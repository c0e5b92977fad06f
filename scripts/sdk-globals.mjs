// Replacements for two web globals, in the command's bundles of the providers' SDKs.
// Naming either makes Node load all of its own fetch, which odd does not use: that is a quarter of the start-up.

/** It checks no name or value, since node:http does when they are sent. */
export class Headers extends Map {
  constructor(init = []) {
    super();
    for (const [name, value] of Symbol.iterator in init ? init : Object.entries(init)) this.append(name, value);
  }

  has(name) {
    return super.has(name.toLowerCase());
  }

  get(name) {
    return super.get(name.toLowerCase()) ?? null;
  }

  set(name, value) {
    super.set(name.toLowerCase(), String(value));
  }

  append(name, value) {
    this.set(name, this.has(name) ? `${this.get(name)}, ${value}` : value);
  }

  delete(name) {
    super.delete(name.toLowerCase());
  }
}

/** The SDKs ask whether a body is a form. odd sends none. */
export class FormData {}
