// Controls that keep their value in a field of an object.

import { h } from '../lib/dom.js';

const bound = (values, name) => ({ name, value: String(values[name] ?? ''), oninput: (event) => { values[name] = event.target.value; } });
const literal = { spellcheck: 'false', autocomplete: 'off', autocapitalize: 'off' };

export const field = (label, control, hint) => h('label.field', h('span', label), control, hint && h('span.note', hint));
export const input = (values, name, props) => h('input', { ...literal, ...bound(values, name), ...props });
export const textarea = (values, name, props) => h('textarea', { ...literal, ...bound(values, name), ...props });

export function select(values, name, options) {
  return h('select', bound(values, name), options.map((option) => h('option', { value: option }, option)));
}

function choice(props, label, hint) {
  return h('label.choice', h('input', props), h('span', label, hint && h('span.note', hint)));
}

export function checkbox(values, name, label, hint) {
  return choice({ type: 'checkbox', name, checked: Boolean(values[name]), onchange: (event) => { values[name] = event.target.checked; } }, label, hint);
}

export function radio(values, name, value, label, hint) {
  return choice({ type: 'radio', name, value, checked: values[name] === value, onchange: () => { values[name] = value; } }, label, hint);
}

// namespaceField offers a choice only where there is one.
export function namespaceField(values, namespaces) {
  const names = (namespaces.data ?? []).map((namespace) => namespace.Name);
  if (names.length > 0 && !names.includes(values.namespace)) values.namespace = names[0];
  return names.length > 1 && field('Namespace', select(values, 'namespace', names));
}
