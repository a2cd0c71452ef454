// The difference between two versions of a job.

import { h } from '../lib/dom.js';
import { entries } from '../lib/format.js';

const MARKS = { Added: ['+', 'good'], Deleted: ['−', 'bad'], Edited: ['~', 'warn'] };

const changed = (items) => (items ?? []).filter((item) => item.Type !== 'None');

export function diff(job) {
  if (job.Type === 'None') return h('p.note', 'The definition is the same.');
  const groups = (job.TaskGroups ?? []).filter((group) => group.Type !== 'None' || updates(group).length > 0);
  const lines = [
    contents(job, 0),
    groups.map((group) => [
      line(group.Type, 0, h('strong', `group "${group.Name}"`), updates(group)),
      contents(group, 1),
      changed(group.Tasks).map((task) => [line(task.Type, 1, h('strong', `task "${task.Name}"`), task.Annotations), contents(task, 2)]),
    ]),
  ];
  return h('div.diff', { tabindex: 0 }, lines);
}

function updates(group) {
  return entries(group.Updates).filter(([kind]) => kind !== 'ignore').map(([kind, n]) => `${n} ${kind}`);
}

function contents(part, depth) {
  return [
    changed(part.Fields).map((field) => line(field.Type, depth, [`${field.Name}: `, values(field)], field.Annotations)),
    changed(part.Objects).map((object) => [line(object.Type, depth, object.Name), contents(object, depth + 1)]),
  ];
}

function values({ Type, Old, New }) {
  if (Type === 'Edited') return [h('del', `"${Old}"`), ' → ', h('ins', `"${New}"`)];
  return `"${Type === 'Added' ? New : Old}"`;
}

function line(type, depth, text, notes) {
  const [mark, tone] = MARKS[type] ?? [' ', 'quiet'];
  return h('div', { class: tone, style: { '--depth': depth } }, h('span.mark', mark), h('span', text, notes?.length > 0 && h('em', ` (${notes.join(', ')})`)));
}
