// Tables that sort, filter and page. Only one page of rows is ever in the document.

import { h } from '../lib/dom.js';
import { number } from '../lib/format.js';
import { param, remember, setParam } from '../lib/router.js';
import { blank } from './feedback.js';

const PAGE_SIZE = 50;
const collator = new Intl.Collator('en', { numeric: true });

// A column is {title, cell, sort, class}. The class "wide" leaves it out on a phone.
// search gives a row's searchable text, and filters maps a filter's name to a row's value.
export function table({ name, rows, key, columns, empty, search, filters = {} }) {
  if (rows.length === 0) return blank(...[empty].flat());
  const state = remember(`table ${name}`, { page: 0, by: null, descending: false });
  const shown = columns.filter(Boolean);
  const matching = ordered(filtered(rows, search, filters), shown.find((column) => column.title === state.by), state.descending);
  const pages = Math.ceil(matching.length / PAGE_SIZE);
  state.page = Math.max(0, Math.min(state.page, pages - 1));
  const first = state.page * PAGE_SIZE;

  return h('div',
    search && h('div.toolbar',
      h('input', { type: 'search', placeholder: `Search ${name}`, 'aria-label': `Search ${name}`, ...inAddress('search', state) }),
      Object.entries(filters).map(([filter, valueOf]) => filterMenu(filter, rows.map(valueOf), state))),
    matching.length === 0 ? blank('Nothing matches', 'Change the search or the filters.') : h('div.scrolls', h('table', { 'aria-label': name },
      h('thead', h('tr', shown.map((column) => header(column, state)))),
      h('tbody', matching.slice(first, first + PAGE_SIZE).map((row) =>
        h('tr', { key: key(row) }, shown.map((column) => h('td', { class: column.class }, column.cell(row)))))))),
    pages > 1 && h('div.pager.row.end',
      h('span.note', `${number(first + 1)}–${number(Math.min(first + PAGE_SIZE, matching.length))} of ${number(matching.length)}`),
      h('button', { type: 'button', disabled: state.page === 0, onclick: () => state.page-- }, 'Previous'),
      h('button', { type: 'button', disabled: state.page === pages - 1, onclick: () => state.page++ }, 'Next')));
}

// plain is a sortable column of text.
export const plain = (title, valueOf, kind) => ({ title, cell: valueOf, sort: valueOf, class: kind });

// namespaceColumn is left out where all is in the default namespace.
export function namespaceColumn(rows) {
  return rows.some((row) => row.Namespace !== 'default') && plain('Namespace', (row) => row.Namespace, 'wide');
}

function inAddress(name, state) {
  return {
    value: param(name),
    oninput(event) {
      setParam(name, event.target.value);
      state.page = 0;
    },
  };
}

function filtered(rows, search, filters) {
  const words = search ? param('search').toLowerCase().split(/\s+/).filter(Boolean) : [];
  const chosen = Object.entries(filters).map(([name, valueOf]) => [filterValue(name), valueOf]).filter(([value]) => value);
  return rows.filter((row) => chosen.every(([value, valueOf]) => valueOf(row) === value)
    && words.every((word) => search(row).toLowerCase().includes(word)));
}

const filterValue = (name) => param(name).replace(/^\*$/, '');

function ordered(rows, column, descending) {
  if (!column) return rows;
  const compare = (a, b) => (typeof a === 'number' ? a - b : collator.compare(a, b));
  return rows.sort((a, b) => (descending ? -1 : 1) * compare(column.sort(a), column.sort(b)));
}

function filterMenu(name, values, state) {
  const value = filterValue(name);
  const options = [...new Set([...values, value])].filter(Boolean).sort(collator.compare);
  return (options.length > 1 || value) && h('select', { key: name, 'aria-label': `Filter by ${name}`, ...inAddress(name, state), value },
    h('option', { value: '' }, `Any ${name}`),
    options.map((option) => h('option', { value: option }, option)));
}

function header(column, state) {
  const active = state.by === column.title;
  const onclick = () => Object.assign(state, { by: column.title, descending: active && !state.descending, page: 0 });
  return h('th', { scope: 'col', class: column.class, 'aria-sort': active && (state.descending ? 'descending' : 'ascending') },
    column.sort ? h('button.plain', { type: 'button', onclick }, column.title) : column.title);
}
