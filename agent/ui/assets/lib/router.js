// Opens the page that the address names.
//
// A page is a function of (live, parts of the path). It asks live for its data,
// and returns {title, view}. view is called for each redraw.

import { redraw } from './dom.js';
import { Live } from './live.js';

let routes = [];

// memory holds what the parts of a page keep between redraws, such as a table's order.
export const current = { page: null, section: '', live: null, memory: new Map(), visit: 0 };

export function startRouter(table) {
  routes = table;
  addEventListener('popstate', open);
  document.addEventListener('click', followLink);
  open();
}

export function go(url) {
  history.pushState(null, '', url);
  open();
  scrollTo(0, 0);
}

function open() {
  current.live?.stop();
  Object.assign(current, { live: new Live(), memory: new Map(), visit: current.visit + 1 });
  if (document.hidden) current.live.stop();
  const path = location.pathname.replace(/^\/ui\/?|\/$/g, '');
  const [pattern, section, page] = routes.find(([candidate]) => candidate.test(path));
  current.section = section;
  current.page = page(current.live, ...path.match(pattern).slice(1).map(decode));
  redraw();
}

function decode(part) {
  try {
    return part && decodeURIComponent(part);
  } catch {
    return part;
  }
}

function followLink(event) {
  const href = event.target.closest('a')?.getAttribute('href');
  if (!href?.startsWith('/ui/') || event.button || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(href);
}

export function remember(key, initial) {
  if (!current.memory.has(key)) current.memory.set(key, initial);
  return current.memory.get(key);
}

export const param = (name) => new URLSearchParams(location.search).get(name) ?? '';

// setParam changes the address without leaving the page, so that a filtered list can be shared.
export function setParam(name, value) {
  const url = new URL(location);
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  history.replaceState(null, '', url);
}
