import { route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, mebibytes, megahertz, sum } from '../lib/format.js';
import { allocState, tally } from '../lib/states.js';
import { allocTable } from '../parts/alloc-table.js';
import { bar, button, card, chips, facts, folded, legend, note, pairs } from '../parts/basics.js';
import { deploymentCard } from '../parts/deployment.js';
import { loaded, notice } from '../parts/feedback.js';
import { askToScale } from '../parts/job-actions.js';
import { isParent, jobFrame } from '../parts/job-frame.js';
import { jobTable } from '../parts/job-table.js';
import { placementFailures } from '../parts/placement.js';
import { table } from '../parts/table.js';

// A system job has no blocked evaluation, so its latest one says what found no place.
const TELLING_EVALS = 'Status == "blocked" or (Status == "complete" and Type matches "^sys")';

export function jobPage(live, id, namespace) {
  const frame = jobFrame(live, id, namespace);
  const allocs = live.watch(route`job/${id}/allocations`, { namespace, task_states: false });
  const deployment = live.poll(route`job/${id}/deployment`, { namespace });
  const evals = live.poll(route`job/${id}/evaluations`, { namespace, reverse: true, per_page: 1, filter: TELLING_EVALS });
  const children = live.poll('jobs', { namespace, prefix: `${id}/` }, { when: () => isParent(frame.source.data) });

  const page = frame.page('Overview', (job) => [
    placementFailures(job.Stop ? null : evals.data?.[0]?.FailedTGAllocs),
    showsDeployment(job, deployment.data) && deploymentCard(deployment.data),
    isParent(job)
      ? card('Runs', loaded(children, 'its runs', (all) => jobTable(all.filter((child) => child.ParentID === id).sort((a, b) => b.CreateIndex - a.CreateIndex), 'No runs yet')))
      : [card('Groups', groupTable(job, allocs.data)), card('Allocations', loaded(allocs, 'its allocations', (all) => allocTable(all, { without: ['Job'] })))],
    card('Details', details(job)),
    Object.keys(job.Meta ?? {}).length > 0 && folded('Meta', pairs(job.Meta)),
  ]);
  return { ...page, view: () => [page.view(), frame.source.error?.status === 404 && leftovers(allocs.data ?? [])] };
}

// A purge removes the job at once, and its tasks only when they have ended.
function leftovers(allocs) {
  const left = allocs.filter((alloc) => !alloc.Released);
  return left.length > 0 && [
    notice('warn', `The job is purged, but ${count(left.length, 'allocation')} of it may still run.`),
    card('Allocations', allocTable(left, { without: ['Job'] })),
  ];
}

// A failed deployment stays in view. One that went well is of no more interest.
function showsDeployment(job, deployment) {
  return Boolean(deployment) && deployment.JobCreateIndex === job.CreateIndex && !['successful', 'cancelled'].includes(deployment.Status);
}

function groupTable(job, allocs) {
  const onEveryNode = job.Type.startsWith('sys');
  const needs = (group, field) => sum(group.Tasks, (task) => task.Resources?.[field] ?? 0);
  const compute = (group) => (needs(group, 'Cores') ? count(needs(group, 'Cores'), 'core') : megahertz(needs(group, 'CPU')));
  const present = (group) => {
    if (!allocs) return note('not known yet');
    const counts = [...tally(allocs.filter((a) => a.TaskGroup === group.Name && (!a.Released || job.Type.endsWith('batch'))), allocState)].sort();
    return h('div.meter', bar(counts, onEveryNode || job.Stop ? 0 : group.Count), counts.length > 0 ? legend(counts) : note('none'));
  };
  return table({
    name: 'groups', rows: job.TaskGroups, key: (group) => group.Name, empty: 'No groups',
    columns: [
      { title: 'Group', cell: (group) => h('strong', group.Name) },
      { title: 'Wanted', cell: (group) => (job.Stop ? 0 : onEveryNode ? 'one on each node' : group.Count) },
      { title: 'Observed', class: 'fill', cell: present },
      { title: 'Tasks', class: 'wide', cell: (group) => chips(group.Tasks.map((task) => task.Name)) },
      { title: 'Each needs', class: 'wide', cell: (group) => `${compute(group)}, ${mebibytes(needs(group, 'MemoryMB'))}` },
      !onEveryNode && !job.Stop && { title: '', class: 'right', cell: (group) => button('Scale', () => askToScale(job, group), 'small') },
    ],
  });
}

function details(job) {
  return [
    job.UI?.Description && h('p.padded.lines', job.UI.Description),
    facts({
      Name: job.Name !== job.ID && job.Name,
      Priority: job.Priority,
      Datacenters: job.Datacenters?.join(', '),
      'Node pool': job.NodePool,
      Schedule: job.Periodic && `${job.Periodic.Spec || job.Periodic.Specs?.join(', ')} (${job.Periodic.TimeZone || 'UTC'})`,
      Links: job.UI?.Links?.length > 0 && h('span.chips', job.UI.Links.map((link) => h('a', { href: link.URL ?? link.Url, rel: 'noreferrer' }, link.Label))),
    }),
  ];
}
