const KEY_SHAPES =
  /(?<![\w-])(?:sk-(?=[\w-]*\d)[\w-]{20,}|gsk_\w{30,}|xai-\w{30,}|AIza[\w-]{30,}|gh[pousr]_\w{30,}|github_pat_\w{30,})/g;

/** The places in a text that look like a provider's key or a GitHub token. */
export function findKeys(text: string): RegExpExecArray[] {
  return [...text.matchAll(KEY_SHAPES)];
}

/** Whether what stands for a variable's name is more likely the variable's value. */
export function looksLikeKey(value: string): boolean {
  const isName = /^[A-Za-z_]\w*$/.test(value);
  const isRandom = /[a-z]/.test(value) && /\d/.test(value) && /[a-zA-Z0-9]{20}/.test(value);
  return !value.includes("${{") && !/^\$\{?\w+\}?$/.test(value) && (isRandom || (!isName && value.length >= 12));
}
