// The states in which there is nothing, or not everything, to show.

import { token } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { to } from '../lib/links.js';
import { connection } from '../lib/session.js';

export const notice = (tone, ...content) => h('div.notice', { class: tone }, content);

export const blank = (heading, text) => h('div.blank', h('p.blank-heading', heading), text && h('p', text));

// loaded shows a source's data with show, or says why there is none. what is "the jobs" or "this node".
export function loaded(source, what, show) {
  const { data, error } = source;
  if (data === undefined) return error ? failure(error, what) : h('p.loading', { role: 'status' }, `Loading ${what}…`);
  const stale = error && connection() === 'live';
  return [stale && notice('warn', `Could not update ${what}, so this may be out of date. ${error.message}`), show(data)];
}

function failure(error, what) {
  if (error.status === 404) return blank('Not found', /^[\w ]+ not found$/.test(error.message) ? `The cluster does not have ${what}. It may have been removed.` : error.message);
  if (error.status !== 403) return blank(`Could not load ${what}`, error.message);
  if (!/^permission denied$|^ACL token/i.test(error.message)) return blank('Not allowed', error.message);
  return blank('Not allowed', [
    token.get() ? `Your token may not read ${what}. ` : `You need a token to read ${what}. `,
    h('a', { href: to.signIn() }, token.get() ? 'Use another token.' : 'Sign in.'),
  ]);
}

export function errorText(error) {
  return error.status === 403 ? `Not allowed: ${error.message}` : error.message;
}
