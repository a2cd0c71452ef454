import { h } from '../lib/dom.js';
import { to } from '../lib/links.js';
import { allocNote, allocState } from '../lib/states.js';
import { allocLink, badge, link, nodeLink, note, when } from './basics.js';
import { namespaceColumn, plain, table } from './table.js';

// allocTable puts what still holds resources first, and then the newest. without names columns to leave out.
export function allocTable(allocs, { without = [], more = [], empty = 'No allocations', searchable = true } = {}) {
  const rows = allocs.toSorted((a, b) => a.Released - b.Released || b.CreateIndex - a.CreateIndex);
  const oneJob = without.includes('Job');
  const columns = [
    { title: 'Allocation', sort: (a) => a.Name, cell: (a) => [allocLink(a.ID), note(oneJob ? a.Name.slice(a.JobID.length + 1) : a.Name)] },
    { title: 'State', sort: allocState, cell: (a) => [h('div.chips', badge(allocState(a)), marks(a)), note(allocNote(a))] },
    plain('Wanted', (a) => a.DesiredStatus, 'wide'),
    plain('Observed', (a) => a.ClientStatus, 'wide'),
    ...more,
    { title: 'Job', class: 'wide', sort: (a) => a.JobID, cell: (a) => link(to.job(a.JobID, a.Namespace), a.JobID) },
    !oneJob && namespaceColumn(rows),
    plain('Version', (a) => a.JobVersion ?? a.Job.Version, 'wide'),
    { title: 'Node', sort: (a) => a.NodeName, cell: (a) => nodeLink(a.NodeID, a.NodeName) },
    { title: 'Changed', class: 'wide', sort: (a) => -a.ModifyTime, cell: (a) => when(a.ModifyTime) },
  ];
  return table({
    name: 'allocations', rows, empty,
    key: (a) => a.ID,
    columns: columns.filter((column) => !without.includes(column.title)),
    search: searchable && ((a) => `${a.ID} ${a.Name} ${a.NodeName}`),
    filters: searchable ? { state: allocState, ...(oneJob ? { group: (a) => a.TaskGroup } : { namespace: (a) => a.Namespace }) } : {},
  });
}

function marks({ DeploymentStatus: status, Released: released }) {
  return [status?.Canary && !released && badge('canary'), status?.Healthy === false && badge('unhealthy')];
}
