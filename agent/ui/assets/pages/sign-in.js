import { token } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { param } from '../lib/router.js';
import { aclsAreOff, session, signIn, signOut } from '../lib/session.js';
import { button, card, chips, facts, heading, mono, when } from '../parts/basics.js';
import { attempt, taskError } from '../parts/dialog.js';
import { blank } from '../parts/feedback.js';
import { field, input } from '../parts/forms.js';

export function signInPage() {
  const values = { secret: '' };
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(values, () => signIn(values.secret.trim(), param('next')));
  };
  const form = () => h('form.padded.stack', { onsubmit },
    field('Secret ID', input(values, 'secret', { type: 'password', required: true }), 'This browser keeps it until you sign out.'),
    h('p.note', 'Or sign in from a terminal: ', mono('nomad ui -authenticate')),
    taskError(values),
    h('div.row.end', h('button.primary', { disabled: values.busy }, 'Sign in')));
  return {
    title: 'Sign in',
    view: () => h('div.narrow.stack',
      heading({ title: 'Sign in' }),
      token.get() && card('Your token', tokenFacts(session.self.data), button('Sign out', signOut)),
      card(null, aclsAreOff() ? blank('ACLs are off', 'Anyone who can reach this agent may do everything, so there is nothing to sign in to.') : form())),
  };
}

function tokenFacts(self) {
  return self && facts({
    Name: self.Name,
    Type: self.Type,
    'Accessor ID': mono(self.AccessorID),
    Policies: self.Policies?.length > 0 && chips(self.Policies),
    Roles: self.Roles?.length > 0 && chips(self.Roles.map((role) => role.Name)),
    Expires: when(self.ExpirationTime) ?? 'never',
  });
}
