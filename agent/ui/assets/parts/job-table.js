import { h } from '../lib/dom.js';
import { sum } from '../lib/format.js';
import { to } from '../lib/links.js';
import { jobState } from '../lib/states.js';
import { badge, bar, legend, link, note, when } from './basics.js';
import { jobKind } from './job-frame.js';
import { namespaceColumn, plain, table } from './table.js';

export function jobTable(jobs, empty) {
  return table({
    name: 'jobs', rows: jobs, empty,
    key: (job) => `${job.Namespace}/${job.ID}`,
    search: (job) => `${job.ID} ${job.Name}`,
    filters: { state: jobState, type: jobKind, namespace: (job) => job.Namespace, pool: (job) => job.NodePool },
    columns: [
      { title: 'Job', sort: (job) => job.ID, cell: (job) => [h('strong', link(to.job(job.ID, job.Namespace), job.ID)), job.Name !== job.ID && note(job.Name)] },
      { title: 'State', sort: jobState, cell: (job) => badge(jobState(job)) },
      namespaceColumn(jobs),
      plain('Type', jobKind, 'wide'),
      { title: 'Allocations', class: 'fill', cell: summary },
      { title: 'Submitted', class: 'wide', sort: (job) => -job.SubmitTime, cell: (job) => when(job.SubmitTime) },
    ],
  });
}

function summary(job) {
  const { Summary, Children } = job.JobSummary;
  if (job.Periodic || job.ParameterizedJob) {
    const runs = [['running', Children.Running], ['pending', Children.Pending], ['ended', Children.Dead]];
    return runs.some(([, n]) => n > 0) ? [note('Runs'), legend(runs)] : note('No runs yet');
  }
  const total = (name) => sum(Object.values(Summary ?? {}), (group) => group[name]);
  const present = job.Stop
    ? [['stopping', total('Running') + total('Starting')]]
    : [['running', total('Running')], ['pending', total('Starting')], ['queued', total('Queued')]];
  // The summary counts every allocation that there ever was. Old ends say nothing of a service that runs in full.
  const whole = !job.Type.endsWith('batch') && total('Running') > 0 && total('Queued') === 0;
  const ended = whole ? [] : [['complete', total('Complete')], ['failed', total('Failed')], ['lost', total('Lost')]];
  const counts = [...present, ['unknown', total('Unknown')], ...ended];
  return h('div.meter', bar(counts), legend(counts));
}
