export const STYLES = `
:root {
  color-scheme: light dark;
  --page: light-dark(#ffffff, #14171c);
  --panel: light-dark(#f5f6f8, #1d2128);
  --line: light-dark(#dfe2e7, #30363f);
  --text: light-dark(#1b1f24, #e6e9ee);
  --soft: light-dark(#59616c, #9aa4b2);
  --chosen: light-dark(#e4edfd, #21314d);
  --focus: light-dark(#1f5fd6, #7fb0ff);
  --on-bar: light-dark(#ffffff, #10131a);
  --model: light-dark(#6b4fd8, #ab9af7);
  --tool: light-dark(#0c7d72, #4cc7b8);
  --wait: light-dark(#fbe3ae, #5a4519);
  --retry: light-dark(#f8d3cf, #5c2b2b);
  --failed: light-dark(#c5302a, #f58a82);
  --blocked: light-dark(#b02a7c, #ef8cc6);
  --other: light-dark(#cfd4db, #444c58);
  --names: clamp(150px, 26vw, 320px);
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body {
  display: flex; flex-direction: column; height: 100dvh; margin: 0;
  background: var(--page); color: var(--text); font: 13px/1.45 system-ui, sans-serif;
}
:focus-visible { outline: 2px solid var(--focus); outline-offset: -2px; }
h1, h2, h3, p, ul, dl, dd, pre { margin: 0; padding: 0; }
code, pre { font: 12px/1.45 ui-monospace, Menlo, Consolas, monospace; }
button, input { font: inherit; color: inherit; }
button, input[type='search'] {
  padding: 3px 10px; border: 1px solid var(--line); border-radius: 5px; background: var(--page);
}
button { cursor: pointer; }
button:hover { background: var(--chosen); }
button.link { padding: 0; border: 0; background: none; text-align: left; }
button.link:hover, aside button.link { text-decoration: underline; }
.soft { color: var(--soft); }
.bad { color: var(--failed); font-weight: 600; }

header { display: grid; gap: 8px; padding: 12px 16px; grid-template-columns: minmax(0, 1fr); }
.heading, .legend, .toolbar { display: flex; flex-wrap: wrap; align-items: baseline; gap: 4px 14px; }
h1 { max-width: 100%; overflow: hidden; font-size: 17px; text-overflow: ellipsis; white-space: nowrap; }
.shares { display: flex; gap: 1px; height: 8px; overflow: hidden; border-radius: 4px; }
.swatch { display: inline-block; width: 10px; height: 10px; margin-right: 5px; border-radius: 2px; }
.swatch.critical { position: static; height: 3px; vertical-align: middle; }
.advice { max-height: 22vh; overflow: auto; list-style: none; overflow-wrap: anywhere; }
.advice li { padding: 2px 10px; border-left: 3px solid var(--focus); background: var(--panel); }
.advice code { font-weight: 600; }
.toolbar { align-items: center; gap: 6px; padding: 6px 16px; border-top: 1px solid var(--line); }
.toolbar label { display: flex; align-items: center; gap: 4px; margin: 0 6px; }
.toolbar [role='status'] { flex: 1; }

main { display: flex; flex: 1; min-height: 160px; border-top: 1px solid var(--line); }
.waterfall { display: flex; flex: 1; flex-direction: column; min-width: 0; }
.axis, .tree { overflow-x: hidden; scrollbar-gutter: stable; }
.axis { flex: none; overflow-y: hidden; border-bottom: 1px solid var(--line); background: var(--panel); }
.tree { flex: 1; overflow-y: auto; }
.tree:focus-visible { outline: none; }
.rows { position: relative; }
.row { position: absolute; display: flex; width: 100%; height: 24px; line-height: 24px; cursor: pointer; }
.axis .row { position: static; cursor: default; }
.tree .row:hover { background: var(--panel); }
.tree .row[aria-selected='true'] { background: var(--chosen); }
.tree:focus-visible .row[aria-selected='true'] { outline: 2px solid var(--focus); outline-offset: -2px; }
.name { flex: none; width: var(--names); overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.name > * { unicode-bidi: isolate; }
.name .soft, .name .bad { margin-left: 7px; }
.of-run b, .of-model b { font-weight: 600; }
.of-call b { font-weight: 400; }
.twisty { display: inline-block; width: 16px; color: var(--soft); text-align: center; }
.took { flex: none; width: 68px; padding-right: 10px; color: var(--soft); text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.track {
  position: relative; flex: 1; margin-right: 16px; overflow: hidden; user-select: none;
  background: linear-gradient(to right, var(--line) 1px, transparent 0) var(--grid);
}
.tick { position: absolute; padding-left: 4px; color: var(--soft); font-size: 11px; white-space: nowrap; }
.bar {
  position: absolute; top: 3px; height: 16px; min-width: 2px; overflow: hidden; border-radius: 2px;
  font-size: 11px; line-height: 16px; text-indent: 5px; text-overflow: ellipsis; white-space: nowrap;
}
.model { background: var(--model); color: var(--on-bar); }
.tool { background: var(--tool); color: var(--on-bar); }
.failed { background: var(--failed); color: var(--on-bar); }
.blocked { background: var(--blocked); color: var(--on-bar); }
.wait { background: var(--wait); }
.retry { background: var(--retry); }
.other, .run { background: var(--other); }
.background { background: color-mix(in srgb, var(--tool) 28%, var(--page)); box-shadow: inset 0 0 0 1px var(--tool); }
.bar.wait { box-shadow: inset -1px 0 var(--page); }
.bar.run, .bar.other { top: 9px; height: 4px; }
.critical { position: absolute; top: 20px; height: 3px; background: var(--text); }
.note {
  position: absolute; padding: 0 6px; overflow: hidden; color: var(--soft);
  font-size: 11px; line-height: 22px; text-overflow: ellipsis; white-space: nowrap;
}
.note.before { text-align: right; }

aside {
  display: grid; flex: none; align-content: start; gap: 10px; width: min(400px, 40vw);
  grid-template-columns: minmax(0, 1fr); padding: 12px 16px; overflow: auto;
  border-left: 1px solid var(--line); background: var(--panel); overflow-wrap: anywhere;
}
aside .heading { flex-wrap: nowrap; justify-content: space-between; }
aside .heading button { flex: none; }
h2 { font-size: 15px; }
h3 { margin-bottom: -6px; color: var(--soft); font-size: 12px; }
dl { display: grid; grid-template-columns: 92px minmax(0, 1fr); gap: 2px 10px; }
dt { color: var(--soft); }
pre { padding: 8px; border: 1px solid var(--line); border-radius: 5px; background: var(--page); white-space: pre-wrap; }
footer { padding: 5px 16px; border-top: 1px solid var(--line); color: var(--soft); font-size: 12px; }
kbd { margin: 0 4px 0 14px; color: var(--text); font: inherit; font-weight: 600; }
kbd:first-child { margin-left: 0; }

@media (max-width: 720px) {
  main { flex-direction: column; }
  .waterfall { min-height: 0; }
  aside { width: auto; max-height: 50%; border-top: 1px solid var(--line); border-left: 0; }
  footer { display: none; }
}
@media (forced-colors: active) {
  .bar, .swatch, .critical, .shares { forced-color-adjust: none; }
  .tree .row[aria-selected='true'] { outline: 2px solid Highlight; outline-offset: -2px; }
}
`;
