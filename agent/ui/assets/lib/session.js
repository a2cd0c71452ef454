// Who the viewer is, and whether the cluster answers.

import { put, request, token } from './api.js';
import { redraw } from './dom.js';
import { ACCESS_LOST, Live } from './live.js';
import { param, setParam } from './router.js';

export const session = { live: new Live(), self: {}, leader: {}, settings: {}, heardAt: new Date(), linkError: null };

export async function startSession() {
  await redeemOneTimeToken();
  token.watch(() => location.reload());
  const { live } = session;
  session.settings = live.once(async () => (await fetch('/ui/assets/settings.json')).json());
  session.self = live.poll('acl/token/self', { stale: true }, { every: 30_000 });
  addEventListener(ACCESS_LOST, () => live.refresh());
  session.leader = live.poll('status/leader', { stale: true }, { each: () => { session.heardAt = new Date(); } });
}

// "nomad ui -authenticate" puts one in the address.
async function redeemOneTimeToken() {
  const oneTime = param('ott');
  if (!oneTime) return;
  setParam('ott', '');
  try {
    token.set((await put('acl/token/onetime/exchange', { OneTimeSecretID: oneTime })).Token.SecretID);
  } catch (error) {
    session.linkError = error;
    redraw();
  }
}

export const aclsAreOff = () => session.self.data?.AccessorID === 'acls-disabled';
export const readsEverything = () => aclsAreOff() || session.self.data?.Type === 'management';
export const tokenIsRefused = () => Boolean(token.get()) && [401, 403, 404].includes(session.self.error?.status);

// connection is "live", "disconnected" or "no leader".
export function connection() {
  const { data, error } = session.leader;
  if (error && error.status !== 403) return 'disconnected';
  return data === '' ? 'no leader' : 'live';
}

// Signing in or out loads the page anew, so that nothing read under the old token stays in memory.
export async function signIn(secret, next) {
  if (!/^[!-~]+$/.test(secret)) throw new Error('That is not a token. Paste its secret ID.');
  await request('GET', 'acl/token/self', { secret }).catch((error) => {
    throw error.status >= 400 && error.status < 500 ? new Error(`The cluster does not accept this token (${error.message}).`) : error;
  });
  token.set(secret);
  location.assign(next.startsWith('/ui/') ? next : '/ui/jobs');
}

export function signOut() {
  token.set('');
  location.assign('/ui/settings/tokens');
}
