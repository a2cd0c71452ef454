// A chart of the last two minutes. Nodes keep no history, so it begins when the page opens.

import { h } from '../lib/dom.js';

export const SAMPLE_MS = 2000;
const SPAN_MS = 120_000;
const WIDTH = 600;
const HEIGHT = 100;

export function record(samples, value) {
  samples.push({ at: Date.now(), value });
  while (samples[0].at < Date.now() - SPAN_MS) samples.shift();
}

// The dashed line is the limit, and limitName says what kind it is.
export function chart({ name, samples, limit, limitName, unit }) {
  const latest = samples.at(-1);
  const top = Math.max(limit, ...samples.map((sample) => sample.value), 1) * 1.1;
  // A young chart is stretched, so that its first points can be seen.
  const span = Math.max(latest ? latest.at - samples[0].at : 0, 10_000);
  const x = (sample) => (WIDTH * (1 - (latest.at - sample.at) / span)).toFixed(1);
  const y = (value) => (HEIGHT * (1 - value / top)).toFixed(1);
  const line = (run) => run.map((sample) => `${x(sample)},${y(sample.value)}`).join(' ');
  return h('figure.chart',
    h('figcaption.row.spread',
      h('span', `${name} `, h('strong', latest ? unit(latest.value) : '…')),
      h('span.note', `of ${unit(limit)} ${limitName}`)),
    h('svg', { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' },
      h('line', { x1: 0, x2: WIDTH, y1: y(limit), y2: y(limit) }),
      runs(samples).map((run) => [
        h('polygon', { points: `${x(run[0])},${HEIGHT} ${line(run)} ${x(run.at(-1))},${HEIGHT}` }),
        h('polyline', { points: line(run) }),
      ]),
      latest && h('path', { d: `M${WIDTH} ${y(latest.value)}h0` })),
    h('div.row.spread.note', h('span', `${Math.round(span / 1000)} s earlier`), h('span', latest && new Date(latest.at).toLocaleTimeString())));
}

// runs leaves a gap where nothing was measured.
function runs(samples) {
  const all = [];
  samples.forEach((sample, i) => {
    if (i === 0 || sample.at - samples[i - 1].at > 4 * SAMPLE_MS) all.push([]);
    all.at(-1).push(sample);
  });
  return all;
}
