// The small pieces that pages are made of.

import { h } from '../lib/dom.js';
import { entries, number, relative, shortID, sum, toDate } from '../lib/format.js';
import { to } from '../lib/links.js';
import { tone } from '../lib/states.js';

export const badge = (word) => h('span.badge', { class: tone(word) }, word);
export const link = (href, ...text) => h('a', { href }, text);
export const mono = (text) => h('code', text);
export const note = (text) => text && h('div.note', text);
export const chips = (words) => h('span.chips', (words ?? []).map((word) => h('span.chip', word)));
export const button = (text, onclick, kind) => h('button', { type: 'button', class: kind, onclick }, text);

export const allocLink = (id) => id && link(to.alloc(id), mono(shortID(id)));
export const nodeLink = (id, name) => link(to.node(id), name || mono(shortID(id)));

export function when(time) {
  const date = toDate(time);
  return date && h('time', { datetime: date.toISOString(), title: date.toLocaleString() }, relative(date));
}

// heading takes trail (links to what contains the page), title, state, about and actions.
export function heading({ trail = [], title, state, about, actions }) {
  return h('div.heading',
    h('div',
      trail.length > 0 && h('nav.trail', { 'aria-label': 'Breadcrumbs' }, trail),
      h('div.row', h('h1', title), state && badge(state)),
      about && h('p.about', about)),
    h('div.row', actions));
}

export function tabs(selected, items) {
  return h('nav.tabs', { 'aria-label': 'Views' }, items.map(([name, href]) => h('a', { href, 'aria-current': name === selected && 'page' }, name)));
}

export function card(title, content, actions) {
  return h('section.card', title && h('div.card-heading', h('h2', title), h('div.row', actions)), content);
}

// facts lists those values of an object that are present.
export function facts(values) {
  const present = Object.entries(values).filter(([, value]) => value || value === 0);
  return h('dl.facts', present.map(([name, value]) => h('div', h('dt', name), h('dd', value))));
}

export function pairs(object) {
  return h('dl.pairs', entries(object).map(([name, value]) => h('div', h('dt', name), h('dd', value))));
}

export const folded = (summary, content) => h('details.card', h('summary', summary), content);

// bar shows [state, count] pairs in proportion. With a total, the rest stays empty.
export function bar(counts, total) {
  const parts = [...counts].filter(([, n]) => n > 0);
  const whole = Math.max(total ?? 0, sum(parts, ([, n]) => n));
  const label = parts.map(([word, n]) => `${number(n)} ${word}`).join(', ') || 'none';
  return h('div.bar', { role: 'img', 'aria-label': label, title: label },
    parts.map(([word, n]) => h('span', { class: tone(word), style: { width: `${(100 * n) / whole}%` } })));
}

export function legend(counts) {
  return h('div.legend', [...counts].filter(([, n]) => n > 0).map(([word, n]) => h('span', { class: tone(word) }, `${number(n)} ${word}`)));
}

export function meter(name, used, total, unit) {
  const share = total ? used / total : 0;
  return h('div.meter',
    h('div.row.spread', h('span', name), h('span.note', `${unit(used)} of ${unit(total)}`)),
    h('div.bar', { 'aria-hidden': 'true' }, used > 0 && h('span', { class: share > 0.9 ? 'warn' : 'busy', style: { width: `${Math.min(share, 1) * 100}%` } })));
}

// timeline takes events of {time, title, text, tone}, and puts the newest first.
export function timeline(events) {
  const sorted = events.map((event) => ({ ...event, date: toDate(event.time) })).reverse().sort((a, b) => b.date - a.date);
  return h('ol.timeline', sorted.map((event) => h('li', { class: event.tone ?? 'quiet' },
    h('div.row.spread', h('strong', event.title), h('span.note', event.date?.toLocaleTimeString(), ' · ', when(event.time))),
    event.text && h('div.lines', event.text))));
}
