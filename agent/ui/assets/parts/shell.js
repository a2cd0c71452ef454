// What surrounds every page: the menu, and the state of the connection.

import { token } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { to } from '../lib/links.js';
import { current, remember } from '../lib/router.js';
import { aclsAreOff, connection, session, tokenIsRefused } from '../lib/session.js';
import { dialog, toast } from './dialog.js';
import { blank, notice } from './feedback.js';

// Each item is a section, its name, and the path of its icon.
const MENU = [
  ['Work', [
    ['jobs', 'Jobs', 'M3 6h14v10H3zM7 6V3.5h6V6M3 10.5h14'],
    ['allocations', 'Allocations', 'M3 3h5.5v5.5H3zM11.5 3H17v5.5h-5.5zM3 11.5h5.5V17H3zM11.5 11.5H17V17h-5.5z'],
    ['evaluations', 'Evaluations', 'M3 5l1.5 1.5L7 4M3 14l1.5 1.5L7 13M10 5.5h7M10 14.5h7'],
    ['services', 'Services', 'M10 3v5M10 8l-5 5M10 8l5 5M3 13h4v4H3zM13 13h4v4h-4z'],
    ['storage', 'Storage', 'M4 5c0-2.7 12-2.7 12 0v10c0 2.7-12 2.7-12 0zM4 5c0 2.7 12 2.7 12 0M4 10c0 2.7 12 2.7 12 0'],
    ['variables', 'Variables', 'M4.5 9h11v8h-11zM7 9V6a3 3 0 0 1 6 0v3'],
  ]],
  ['Cluster', [
    ['clients', 'Nodes', 'M3 4h14v9H3zM7 17h6M10 13v4'],
    ['topology', 'Capacity', 'M4 17V9M8 17V3M12 17v-6M16 17V6'],
    ['servers', 'Servers', 'M3 3.5h14V9H3zM3 11h14v5.5H3zM6 6.3h1M6 13.8h1'],
  ]],
];

const THEME_KEY = 'drover.theme';
const THEMES = ['auto', 'light', 'dark'];
const theme = () => localStorage.getItem(THEME_KEY) ?? THEMES[0];

export function applyTheme() {
  document.documentElement.dataset.theme = theme();
}

function nextTheme() {
  localStorage.setItem(THEME_KEY, THEMES[(THEMES.indexOf(theme()) + 1) % THEMES.length]);
  applyTheme();
}

export function shell() {
  const state = connection();
  return [
    h('button.skip', { onclick: () => document.getElementById('main').focus() }, 'Skip to the content'),
    sidebar(state),
    h('div.content',
      h('div.alerts', { role: 'alert' }, alerts(state)),
      h('main', { id: 'main', tabindex: -1, key: current.visit, class: state !== 'live' && 'stale' }, content())),
    dialog(),
    toast(),
  ];
}

// Without this, the last picture of a page that fails would stay, and pass for live.
function content() {
  try {
    return current.page.view();
  } catch (error) {
    console.error(error);
    return blank('This page could not be drawn', `That is a fault in the web UI (${error.message}). The nomad command can show the same.`);
  }
}

function sidebar(state) {
  const menu = remember('menu', { open: false });
  const { Label, Consul, Vault } = session.settings.data ?? {};
  return h('header.sidebar', { class: menu.open && 'open' },
    h('div.brand',
      h('a', { href: '/ui/jobs' }, h('img', { src: '/ui/assets/logo.svg', alt: '', width: 28, height: 28 }), 'Drover'),
      Label?.Text && h('span.cluster-label', { style: { 'background-color': Label.BackgroundColor, color: Label.TextColor } }, Label.Text),
      h('button.menu-button', { 'aria-expanded': String(menu.open), onclick: () => { menu.open = !menu.open; } }, 'Menu')),
    h('nav', { 'aria-label': 'Sections' },
      MENU.map(([heading, items]) => [h('p.menu-heading', heading), items.map(menuItem)]),
      Object.entries({ Consul, Vault }).map(([name, link]) => link?.BaseUIURL && h('a', { href: link.BaseUIURL, rel: 'noreferrer' }, icon('M6 14l8-8M8 6h6v6'), name))),
    h('div.sidebar-end',
      h('a', { href: current.section === 'settings' ? '/ui/settings/tokens' : to.signIn() }, viewer()),
      h('div.row.spread',
        h('span.connection', { class: state === 'live' ? 'good' : 'bad' }, state),
        h('button.plain', { onclick: nextTheme }, `Theme: ${theme()}`))));
}

const icon = (d) => h('svg.icon', { viewBox: '0 0 20 20', 'aria-hidden': 'true' }, h('path', { d }));

function menuItem([section, name, path]) {
  return h('a', { href: `/ui/${section}`, 'aria-current': section === current.section && 'page' }, icon(path), name);
}

function viewer() {
  if (aclsAreOff()) return 'ACLs are off';
  return token.get() && session.self.data ? `Signed in: ${session.self.data.Name || 'unnamed token'}` : 'Sign in';
}

function alerts(state) {
  return [
    state === 'disconnected' && notice('bad', h('strong', 'Disconnected. '),
      `${session.leader.error.message} This is how things stood at ${session.heardAt.toLocaleTimeString()}. Trying again.`),
    state === 'no leader' && notice('bad', h('strong', 'The cluster has no leader. '), 'Nothing can be changed, and this page may be out of date.'),
    tokenIsRefused() && notice('warn', 'Your token has expired or was deleted. ', h('a', { href: to.signIn() }, 'Sign in again.')),
    session.linkError && notice('warn', `The sign-in link did not work (${session.linkError.message}). It can be used once, and only for a short time.`),
  ];
}
