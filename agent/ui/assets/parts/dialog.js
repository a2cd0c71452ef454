// Asking before an action, and reporting on it.

import { h, redraw } from '../lib/dom.js';
import { current, remember } from '../lib/router.js';
import { errorText, notice } from './feedback.js';

const TOAST_MS = 6000;

// A task is {busy, error}: the state of one action, for the controls that start it.
export async function attempt(task, action) {
  if (task.busy) return false;
  Object.assign(task, { busy: true, error: null });
  try {
    await action();
    current.live.refresh();
  } catch (error) {
    task.error = error;
  }
  task.busy = false;
  redraw();
  return !task.error;
}

export const taskError = (task) => task.error && h('div', { role: 'alert' }, notice('bad', h('span.lines', errorText(task.error))));

const slot = () => remember('dialog', { question: null });

// ask opens a dialog. body is drawn anew as data changes. If action fails, the dialog stays and shows why.
// The other fields are title, verb, danger, wide, ready (whether the action may be taken) and done (what to say then).
export function ask(question) {
  slot().question = { ...question };
}

export function dialog() {
  const held = slot();
  const { question } = held;
  if (!question) return null;
  const submit = async (event) => {
    event.preventDefault();
    const element = event.target.closest('dialog');
    if (!(await attempt(question, question.action))) return;
    element.close();
    if (question.done) say(question.done);
  };
  const show = (element) => {
    if (!question.shown) element.showModal();
    question.shown = true;
  };
  const onclose = () => {
    if (held.question === question) held.question = null;
  };
  return h('dialog', { key: question, class: question.wide && 'wide', 'aria-labelledby': 'dialog-title', updated: show, onclose },
    h('form', { onsubmit: submit },
      h('h2', { id: 'dialog-title' }, question.title),
      h('div.dialog-body.stack', question.body()),
      taskError(question),
      h('div.row.end',
        h('button', { type: 'button', autofocus: question.danger, onclick: (event) => event.target.closest('dialog').close() }, 'Cancel'),
        h('button', { class: question.danger ? 'danger solid' : 'primary', disabled: question.busy || question.ready?.() === false }, question.verb))));
}

let said = null;
let timer;

export function say(text, tone = 'good') {
  said = { text, tone };
  clearTimeout(timer);
  timer = setTimeout(() => {
    said = null;
    redraw();
  }, TOAST_MS);
  redraw();
}

// act is for what needs no question, since it destroys nothing.
export async function act(action, done) {
  const task = {};
  if (await attempt(task, action)) say(done);
  else say(errorText(task.error), 'bad');
}

export const toast = () => h('div.toast', { role: 'status' }, said && notice(said.tone, said.text));
