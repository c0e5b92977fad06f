import { STYLE } from "../style.js";

export const ICON =
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">' +
  '<circle cx="8" cy="8" r="5" fill="none" stroke="#0969da" stroke-width="3"/></svg>';

/** The rules of the report, and those for the navigation, the forms and the lists. */
export const SITE_STYLE = `${STYLE}
body { padding: 0 1rem 5rem; }
main { outline: 0; }
:focus-visible:not(main) { outline: 2px solid var(--blue); outline-offset: 1px; }
p a, .steps a { text-decoration: underline; }
/* A box that scrolls would hide a part of what is approved, and is hard to use on a phone. */
pre, .request p, .call > pre:not(.diff) { max-height: none; }
pre { border-radius: 6px; }
.call > pre { border-radius: 0; }
.command { user-select: all; }
/* The browser lays out only the rows that are in view, which keeps a long run quick. */
.timeline > li { margin: 0; padding-block: .3rem; content-visibility: auto; contain-intrinsic-size: auto 5rem; }
.timeline > li + li { margin-top: .3rem; }
.timeline :focus-visible { outline-offset: -2px; }

nav { display: flex; flex-wrap: wrap; align-items: center; margin-bottom: 1.25rem; border-bottom: 1px solid var(--line); }
nav b { margin-right: .75rem; font-size: 1.15rem; }
nav a { margin-bottom: -1px; padding: .7rem .65rem; border-bottom: 2px solid transparent; color: var(--dim); }
nav a:hover, nav [aria-current] { color: var(--text); }
nav [aria-current] { border-color: var(--blue); font-weight: 600; }
.tabs { margin-bottom: .75rem; }
.empty { margin: 1.25rem 0; padding: 2rem 1rem; border: 1px dashed var(--line); border-radius: 8px; text-align: center; }
#notice { position: fixed; inset: auto 1rem 1rem; width: fit-content; margin: auto; border-radius: 8px; pointer-events: none;
  background: var(--text); color: var(--page); }
#notice:not(:empty) { padding: .6rem 1rem; }

form { max-width: 40rem; }
label, fieldset { display: block; min-width: 0; margin: .75rem 0; padding: 0; border: 0; }
label, legend { padding: 0; font-size: .9rem; font-weight: 600; }
label .dim { font-weight: 400; }
input, select, textarea, button { min-height: 2.75rem; border: 1px solid var(--dim); border-radius: 6px; color: var(--text);
  font: 400 16px/1.4 system-ui, sans-serif; }
input, select, textarea { display: block; width: 100%; margin-top: .2rem; padding: .55rem .6rem; background: var(--page); }
textarea { resize: vertical; }
.choice { display: flex; gap: .6rem; align-items: center; min-height: 2.75rem; margin: 0; font-size: 1rem; font-weight: 400; }
.choice input { flex: none; width: 1.25rem; min-height: 1.25rem; margin: 0; }
button { padding: .5rem 1.25rem; border-color: var(--line); background: var(--panel); font-weight: 600; cursor: pointer; }
button:hover { border-color: var(--dim); }
button.primary { border-color: var(--blue); background: var(--blue); color: var(--page); }
button.danger { color: var(--red); }
button[aria-disabled] { opacity: .55; cursor: wait; }
.buttons { display: flex; gap: .75rem; margin-top: .75rem; }
.filters { display: flex; flex-wrap: wrap; gap: .5rem .75rem; align-items: end; max-width: none; margin: .75rem 0 1.25rem; }
.filters label { flex: 1 1 8rem; max-width: 14rem; margin: 0; }
#controls { display: flex; flex-wrap: wrap; gap: .75rem; align-items: end; justify-content: space-between; margin-top: 1rem; }
#controls form:has(textarea) { flex: 1 1 20rem; }
#controls form:has(.danger) { margin-left: auto; }

.card { margin: 1rem 0; padding: .75rem 1rem 1rem; border: 1px solid var(--line); border-top: 3px solid var(--amber); border-radius: 8px; }
.card h2 { margin: 0; color: var(--text); font-size: 1.1rem; letter-spacing: 0; text-transform: none; }
.card h2 + p { margin-top: 0; font-size: .85rem; }
.card .diff { margin-inline: -1rem; border-radius: 0; }
@media (max-width: 30rem) {
  .card .buttons button { flex: 1; }
  header p, dd { font-size: .85rem; }
  dl { gap: .25rem 1.25rem; padding: .5rem .75rem; }
}

.run { display: grid; grid-template-columns: minmax(0, 1fr) auto; column-gap: .75rem; padding: .6rem 0; border-top: 1px solid var(--line); }
.run > a { overflow: hidden; color: var(--text); text-overflow: ellipsis; white-space: nowrap; }
.run b { margin-right: .25rem; color: var(--blue); }
.run p { grid-column: 1 / -1; margin: 0; font-size: .85rem; }
.run .status { padding-block: 0; align-self: center; }

.plot.daily { height: 14rem; }
.daily rect[class] { fill: var(--series); }
.swatch { display: inline-block; width: .75rem; height: .75rem; margin-right: .5rem; border-radius: 2px; background: var(--series); }
.sums { width: 100%; max-width: 40rem; margin-top: 1.25rem; }
.sums :is(th, td) { padding: .4rem 0; border-width: 0 0 1px; }
`;
