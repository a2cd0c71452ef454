import { get, put, remove, route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { entries } from '../lib/format.js';
import { to } from '../lib/links.js';
import { go } from '../lib/router.js';
import { badge, button, card, heading, link, mono, when } from '../parts/basics.js';
import { ask, attempt, taskError } from '../parts/dialog.js';
import { loaded } from '../parts/feedback.js';
import { field, input, namespaceField, textarea } from '../parts/forms.js';
import { namespaceColumn, table } from '../parts/table.js';

const trail = () => [link('/ui/variables', 'Variables')];

export function variablesPage(live, prefix) {
  const variables = live.watch('vars', { namespace: '*', prefix });
  const variableTable = (rows) => table({
    name: 'variables', rows, key: (v) => `${v.Namespace}/${v.Path}`, empty: ['No variables', 'There are none that you may list.'],
    search: (v) => v.Path,
    filters: { namespace: (v) => v.Namespace },
    columns: [
      { title: 'Path', sort: (v) => v.Path, cell: (v) => [h('strong', link(to.variable(v.Path, v.Namespace), v.Path)), ' ', v.Lock && badge('locked')] },
      namespaceColumn(rows),
      { title: 'Changed', sort: (v) => -v.ModifyTime, cell: (v) => when(v.ModifyTime) },
    ],
  });
  return {
    title: 'Variables',
    view: () => [
      heading({ title: 'Variables', about: prefix && `Under ${prefix}`, actions: h('a.button.primary', { href: '/ui/variables/new' }, 'New variable') }),
      card(null, loaded(variables, 'the variables', variableTable)),
    ],
  };
}

export function newVariablePage(live) {
  const namespaces = live.once(() => get('namespaces'));
  const draft = { path: '', namespace: 'default', index: 0, items: [{}] };
  return {
    title: 'New variable',
    view: () => [
      heading({ trail: trail(), title: 'New variable' }),
      itemForm(draft, () => go('/ui/variables'), [
        field('Path', input(draft, 'path', { required: true }), 'The tasks of a job can read nomad/jobs/JOB without a policy.'),
        namespaceField(draft, namespaces),
      ]),
    ],
  };
}

export function variablePage(live, path, namespace) {
  const source = live.watch(route`var/${path}`, { namespace });
  const revealed = new Set();
  let draft = null;
  const edit = (variable) => {
    draft = { path, namespace, index: variable.ModifyIndex, items: entries(variable.Items).map(([key, value]) => ({ key, value })) };
  };
  const itemTable = (variable) => table({
    name: 'items', rows: entries(variable.Items), key: ([key]) => key, empty: 'No items',
    columns: [
      { title: 'Key', cell: ([key]) => mono(key) },
      { title: 'Value', class: 'fill', cell: ([key, value]) => (revealed.has(key) ? h('code.lines', value) : '••••••••') },
      { title: '', class: 'right', cell: ([key]) => button(revealed.has(key) ? 'Hide' : 'Show', () => revealed.delete(key) || revealed.add(key), 'small') },
    ],
  });
  return {
    title: path,
    view: () => loaded(source, 'this variable', (variable) => [
      heading({
        trail: trail(), title: path, state: variable.Lock && 'locked', about: [`namespace ${namespace} · changed `, when(variable.ModifyTime)],
        actions: !draft && [button('Edit', () => edit(variable)), button('Delete', () => askToDelete(variable), 'danger')],
      }),
      draft ? itemForm(draft, () => { draft = null; }) : card(null, itemTable(variable)),
    ]),
  };
}

// A conflict's answer is the other variable, with its secrets, so it is not shown.
function withoutConflict(change, message) {
  return change.catch((error) => Promise.reject(error.status === 409 ? new Error(message) : error));
}

async function save({ path, namespace, index, items }) {
  const Items = Object.fromEntries(items.map(({ key, value }) => [key, value ?? '']));
  if (Object.keys(Items).length < items.length) throw new Error('Two items have the same key.');
  await withoutConflict(put(route`var/${path}`, { Items }, { namespace, cas: index }),
    index ? 'Not saved: the variable is locked, or has changed since you began to edit it.' : 'Not saved: a variable has this path already.');
  go(to.variable(path, namespace));
}

function itemForm(draft, cancel, fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(draft, () => save(draft));
  };
  return card(null, h('form.padded.stack', { onsubmit },
    fields,
    draft.items.map((item, i) => h('div.item', { key: item },
      field('Key', input(item, 'key', { required: true })),
      field('Value', textarea(item, 'value', { rows: Math.min(8, (item.value ?? '').split('\n').length) })),
      button('Remove', () => draft.items.splice(i, 1)))),
    taskError(draft),
    h('div.row.spread',
      button('Add an item', () => draft.items.push({})),
      h('div.row', button('Cancel', cancel), h('button.primary', { disabled: draft.busy }, 'Save')))));
}

function askToDelete({ Path: path, Namespace: namespace, ModifyIndex: cas }) {
  ask({
    title: `Delete ${path}?`, verb: 'Delete variable', danger: true, done: `Deleted ${path}.`,
    body: () => h('p', 'Its items are gone for good, also for the templates that read them.'),
    async action() {
      await withoutConflict(remove(route`var/${path}`, { namespace, cas }), 'Not deleted: the variable is locked, or has just changed.');
      go('/ui/variables');
    },
  });
}
