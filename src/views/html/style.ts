export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #fff; --panel: #f6f8fa; --line: #d8dee4; --text: #1f2328; --dim: #59636e;
  --blue: #0969da; --green: #1a7f37; --red: #cf222e; --amber: #9a6700; --purple: #8250df;
  --added: #dafbe1; --removed: #ffebe9;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0d1117; --panel: #161b22; --line: #30363d; --text: #e6edf3; --dim: #9198a1;
    --blue: #58a6ff; --green: #3fb950; --red: #ff7b72; --amber: #d29922; --purple: #bc8cff;
    --added: #12301f; --removed: #3c1a1d;
  }
}
* { box-sizing: border-box; }
body {
  max-width: 62rem; margin: 0 auto; padding: 2rem 1.25rem 4rem; background: var(--page); color: var(--text);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere;
}
h1 { margin: 0; font-size: 1.6rem; }
h2 { margin: 1.75rem 0 .5rem; color: var(--dim); font-size: .78rem; letter-spacing: .06em; text-transform: uppercase; }
h4, p, blockquote { margin: .4rem 0; white-space: pre-wrap; }
blockquote { padding-left: .75rem; border-left: 3px solid var(--line); color: var(--dim); }
a { color: var(--blue); text-decoration: none; }
code, pre { font: 13px/1.5 ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace; }
pre { max-height: 32rem; margin: .4rem 0; padding: .5rem .75rem; overflow: auto;
  background: var(--panel); white-space: pre-wrap; }
.prose code { padding: .1em .3em; border-radius: 4px; background: var(--panel); }
table { margin: .5rem 0; border-collapse: collapse; }
th, td { padding: .2rem .6rem; border: 1px solid var(--line); text-align: left; }
th.right, td.right { text-align: right; }
th.center, td.center { text-align: center; }
hr { border: 0; border-top: 1px solid var(--line); }
.prose :is(ul, ol) { margin: .4rem 0; padding-left: 1.5rem; }
.prose li { white-space: pre-wrap; }
summary { cursor: pointer; }
.dim, .facts, .folded, dt, figcaption span { color: var(--dim); }
.good { color: var(--green); }
.bad { color: var(--red); }
.warn { color: var(--amber); }

.status { padding: .1rem .7rem; border: 1px solid; border-radius: 1rem; color: var(--amber);
  font-size: .85rem; vertical-align: middle; white-space: nowrap; }
.status.done { color: var(--green); }
.status.failed, .status.unreadable { color: var(--red); }
.status.running { color: var(--blue); }
.status.queued, .status.interrupted { color: var(--dim); }
dl { display: flex; flex-wrap: wrap; gap: .5rem 2.5rem; padding: .75rem 1rem; border-radius: 6px; background: var(--panel); }
dt { font-size: .8rem; }
dd { margin: 0; font-size: 1.1rem; font-weight: 600; }
.request, .problem { padding: .1rem .9rem; border-left: 3px solid var(--blue); background: var(--panel); }
.request p { max-height: 32rem; overflow: auto; }
.problem { padding-block: .5rem; border-color: var(--red); }
.todo { margin: 0; padding: 0; list-style: none; }
.todo .done span { color: var(--green); }
.todo .in_progress { font-weight: 600; }

.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)); gap: 1rem 2rem; }
figure { margin: 0; padding: 0 .75rem 1.25rem 3.75rem; }
figcaption { margin: 0 0 .9rem -3.75rem; font-size: .85rem; }
.plot { display: block; width: 100%; height: 9rem; overflow: visible; }
.plot text { fill: var(--dim); font-size: 11px; }
.plot rect { fill: transparent; }
.plot a:hover rect { fill: var(--text); opacity: .15; }
.plot .grid { stroke: var(--line); }
.plot .context { fill: var(--blue); opacity: .75; }
.plot .cost { fill: var(--green); opacity: .75; }
.plot .unknown { fill: var(--dim); opacity: .25; }
.plot .window { stroke: var(--red); stroke-dasharray: 5 4; }
.plot .compaction { stroke: var(--purple); stroke-width: 1.5; stroke-dasharray: 3 3; }
.series-0 { --series: var(--blue); }
.series-1 { --series: var(--amber); }
.series-2 { --series: var(--green); }
.series-3 { --series: var(--purple); }
.series-4 { --series: #1b9aaa; }
.series-5 { --series: var(--red); }
.series-6 { --series: var(--dim); }
.legend { margin-left: .75rem; white-space: nowrap; }
.legend::before { content: ""; display: inline-block; width: 1em; margin-right: .3em; vertical-align: middle; }
.legend.window::before { border-top: 2px dashed var(--red); }
.legend.compaction::before { width: 0; height: 1em; border-left: 2px dashed var(--purple); }
.legend.unknown::before { height: 1em; background: var(--dim); opacity: .25; }

.steps { display: grid; grid-template-columns: fit-content(45%) 1fr; gap: .2rem 1rem; align-items: center; font-size: .85rem; }
.axis { display: flex; justify-content: space-between; border-top: 1px solid var(--line); }
.bars { width: 100%; height: 1rem; overflow: visible; background: var(--panel); }
.bars.items { height: 2.5rem; }
.bars rect { fill: var(--green); }
.bars.items rect { stroke: var(--panel); stroke-width: .5; }
.bars a:hover rect { stroke: var(--text); stroke-width: 1; }
.bars .failed { fill: var(--red); }
.bars .tolerated { fill: var(--amber); }
.bars .unfinished { fill: var(--dim); }
.bars .group { opacity: .35; }

.timeline { margin: 0; padding: 0; list-style: none; }
.timeline > li { margin: .6rem 0; }
.turn { padding-left: .9rem; border-left: 3px solid var(--line); scroll-margin-top: 1rem; }
.turn:target, .call:target { border-color: var(--blue); }
.facts { font-size: .8rem; }
.facts a { margin-right: .4rem; font-weight: 600; }
.check code { color: var(--text); }
.note, .folded { font-size: .88rem; }
.note pre { color: var(--text); }
.compacted { padding: .3rem 0; border-block: 1px dashed; }
.compacted, .compacted summary { color: var(--purple); }
.call { margin: .35rem 0; overflow: hidden; border: 1px solid var(--line); border-radius: 6px; }
.call > summary { padding: .25rem .6rem; font-size: .88rem; }
.call > summary:hover { background: var(--panel); }
.call > summary .dim { float: right; margin-left: 1rem; }
.call.failed > summary b { color: var(--red); }
.call.tolerated > summary b { color: var(--amber); }
.call.skipped > summary b { color: var(--dim); }
.call.unfinished { border-style: dashed; }
.call > pre:not(.diff) { max-height: 18rem; }
.call > pre { margin: 0; border-top: 1px solid var(--line); }
.call > :is(.timeline, .todo, p) { margin: 0; padding: .4rem .9rem; border-top: 1px solid var(--line); }
.call .turn { border-color: var(--purple); }
.diff { padding-inline: 0; }
.diff span { display: block; padding: 0 .75rem 0 calc(.75rem + 2ch); text-indent: -2ch; }
.diff .file { margin-bottom: .25rem; padding-bottom: .25rem; border-bottom: 1px solid var(--line); font-weight: 600; }
.diff span + .file { margin-top: 1rem; }
.diff .added { background: var(--added); }
.diff .removed { background: var(--removed); }
.diff .hunk { color: var(--dim); }
`;
