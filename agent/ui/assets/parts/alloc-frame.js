// The heading, actions and tabs that an allocation's pages share.

import { put, route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { shortID } from '../lib/format.js';
import { to } from '../lib/links.js';
import { allocNote, allocState, isWanted } from '../lib/states.js';
import { button, heading, link, nodeLink, tabs, when } from './basics.js';
import { ask } from './dialog.js';
import { loaded, notice } from './feedback.js';

export const tasksOf = (alloc) => alloc.Job.TaskGroups.find((group) => group.Name === alloc.TaskGroup)?.Tasks ?? [];

// allocFrame watches the allocation. Its page method puts a tab's content below the heading.
export function allocFrame(live, id) {
  const source = live.watch(route`allocation/${id}`);
  const frame = (alloc, tab) => [
    heading({
      trail: [link('/ui/jobs', 'Jobs'), link(to.job(alloc.JobID, alloc.Namespace), alloc.JobID)],
      title: alloc.Name,
      state: allocState(alloc),
      about: [`allocation ${shortID(id)} · version ${alloc.Job.Version} · on `, nodeLink(alloc.NodeID, alloc.NodeName), ' · created ', when(alloc.CreateTime)],
      actions: isWanted(alloc) && !alloc.Released && [
        alloc.ClientStatus === 'running' && button('Restart', () => askToRestart(alloc)),
        button('Stop', () => askToStop(alloc), 'danger'),
      ],
    }),
    tabs(tab, [['Overview', to.alloc(id)], ['Logs', to.alloc(id, 'logs')], ['Files', to.alloc(id, 'fs')]]),
    allocNote(alloc) && notice(allocState(alloc) === 'pending' ? 'busy' : 'warn', allocNote(alloc)),
  ];
  return {
    source,
    page: (tab, content) => ({
      title: `Allocation ${shortID(id)}`,
      view: () => loaded(source, 'this allocation', (alloc) => [frame(alloc, tab), content(alloc)]),
    }),
  };
}

// Without a task, askToRestart means all that are running.
export function askToRestart(alloc, task) {
  ask({
    title: `Restart ${task ? `task ${task}` : alloc.Name}?`, verb: task ? 'Restart task' : 'Restart tasks', danger: true, done: 'The node has accepted the restart.',
    body: () => h('p', `${task ? 'The task' : 'Each running task'} is stopped and started again on the same node. Its files stay.`),
    action: () => put(route`client/allocation/${alloc.ID}/restart`, { TaskName: task }, { namespace: alloc.Namespace }),
  });
}

function askToStop(alloc) {
  ask({
    title: `Stop ${alloc.Name}?`, verb: 'Stop allocation', danger: true,
    body: () => h('p', 'Its tasks are stopped, and the scheduler then replaces it as its job requires. To run fewer, scale the group or stop the job.'),
    action: () => put(route`allocation/${alloc.ID}/stop`, null, { namespace: alloc.Namespace }),
  });
}
