// Draws the ratios as an SVG: a line for each row, on a log scale.
import { byGroup, times } from "./compare.mjs";

const WIDTH = 980;
const MARGIN = 20;
const LINE = 19;
/** Where the peers' names start, and where the scale starts and ends. */
const [PEERS, LEFT, RIGHT] = [335, 495, 910];
const TICKS = [0.001, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 10_000];

/** It has a ground of its own, since the page's theme need not be the one that the browser reports. */
const theme = (ground, ink, faint, rule, win, loss) =>
  `rect{fill:${ground}}text{fill:${ink}}.faint{fill:${faint}}line{stroke:${rule}}.even,.target{stroke:${faint}}` +
  `.win{stroke:${win};fill:${win}}.loss{stroke:${loss};fill:${loss}}circle.json{fill:${ground}}`;
const STYLE = `text{font:12px system-ui,"Segoe UI",Helvetica,Arial,sans-serif}.title{font-weight:700;font-size:13px}
.spread{stroke-width:4;stroke-linecap:round;opacity:.35}circle,.target{stroke-width:1.5}
${theme("#fff", "#1f2328", "#59636e", "#e4e8ec", "#0969da", "#bc4c00")}
@media(prefers-color-scheme:dark){${theme("#0d1117", "#e6edf3", "#9198a1", "#262c36", "#58a6ff", "#f0883e")}}`;

const plain = (markdown) => markdown.replaceAll("`", "").replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const text = (x, y, words, kind = "", anchor = "start") =>
  `<text x="${x}" y="${y + 4}" class="${kind}" text-anchor="${anchor}">${plain(words)}</text>`;
const line = (x1, y1, x2, y2, kind) => `<line x1="${x1}" y1="${y1}" x2="${x2}" y2="${y2}" class="${kind}"/>`;
const dot = (x, y, kind) => `<circle cx="${x}" cy="${y}" r="3.5" class="${kind}"/>`;
const notch = (x, y) => line(x, y - 6, x, y + 6, "target");
const outcome = ({ ratio }) => (ratio < 1 ? "loss" : "win");

function legend(y) {
  const keys = [
    [(x) => line(x - 9, y, x + 9, y, "win spread") + dot(x, y, "win"), "Median and spread"],
    [(x) => dot(x, y, "win json"), "In the JSON dialect"],
    [(x) => dot(x, y, "loss"), "The peer does better"],
    [(x) => notch(x, y), "Target"],
  ];
  return keys.map(
    ([mark, words], at) => mark(MARGIN + 11 + at * 170) + text(MARGIN + 28 + at * 170, y, words, "faint"),
  );
}

export function chart(results) {
  const values = results.flatMap(({ ours, json, target }) => [ours.low, ours.high, json?.ratio ?? 1, target ?? 1]);
  const least = TICKS.findLast((tick) => tick <= Math.min(0.5, ...values)) ?? TICKS[0];
  const most = TICKS.find((tick) => tick >= Math.max(2, ...values)) ?? TICKS.at(-1);
  const x = (ratio) => Math.round(LEFT + ((RIGHT - LEFT) * Math.log(ratio / least)) / Math.log(most / least));
  const isRoomy = x(2) - x(1) > 36;
  const shapes = [text(MARGIN, 26, "How many times better than the peer (log scale)", "title"), ...legend(50)];
  let y = 60;
  for (const [{ title }, rows] of byGroup(results)) {
    shapes.push(text(MARGIN, (y += LINE + 10), title, "title"));
    for (const tick of TICKS.filter((each) => each >= least && each <= most)) {
      if (isRoomy || Number.isInteger(Math.log10(tick))) shapes.push(text(x(tick), y, times(tick), "faint", "middle"));
      shapes.push(line(x(tick), y + 10, x(tick), y + 10 + rows.length * LINE, tick === 1 ? "even" : ""));
    }
    for (const { name, label, ours, json, target } of rows) {
      shapes.push(text(MARGIN, (y += LINE), name), text(PEERS, y, label, "faint"));
      shapes.push(line(x(ours.low), y, x(ours.high), y, `${outcome(ours)} spread`));
      if (target) shapes.push(notch(x(target), y));
      if (json) shapes.push(dot(x(json.ratio), y, `${outcome(json)} json`));
      shapes.push(dot(x(ours.ratio), y, outcome(ours)), text(WIDTH - MARGIN, y, times(ours.ratio), "", "end"));
    }
  }
  const size = `width="${WIDTH}" height="${y + MARGIN}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} viewBox="0 0 ${WIDTH} ${y + MARGIN}">
<style>${STYLE}</style>
<rect ${size} rx="6"/>
${shapes.join("\n")}
</svg>
`;
}
