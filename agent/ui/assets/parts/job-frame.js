// The heading and tabs that a job's pages share.

import { route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { to } from '../lib/links.js';
import { jobState } from '../lib/states.js';
import { heading, link, tabs, when } from './basics.js';
import { loaded, notice } from './feedback.js';
import { jobActions } from './job-actions.js';

export const isParent = (job) => Boolean(job && (job.Periodic || (job.ParameterizedJob && !job.Dispatched)));

export function jobKind(job) {
  if (job.Periodic) return `${job.Type}, periodic`;
  return job.ParameterizedJob && !job.Dispatched ? `${job.Type}, parameterized` : job.Type;
}

// jobFrame watches the job. Its page method puts a tab's content below the heading.
export function jobFrame(live, id, namespace) {
  const source = live.watch(route`job/${id}`, { namespace });
  const frame = (job, tab) => [
    heading({
      trail: [link('/ui/jobs', 'Jobs'), job.ParentID && link(to.job(job.ParentID, namespace), job.ParentID)],
      title: job.ID,
      state: jobState(job),
      about: [`${jobKind(job)} · namespace ${namespace} · version ${job.Version} · submitted `, when(job.SubmitTime)],
      actions: jobActions(job),
    }),
    tabs(tab, ['Overview', 'Versions', 'Evaluations', 'Definition'].map((name) => [name, to.job(id, namespace, name === 'Overview' ? '' : name.toLowerCase())])),
    job.WaitingFor && notice(job.Stop ? 'warn' : 'busy', h('strong', 'Waiting for '), `${job.WaitingFor}.`),
  ];
  return {
    source,
    page: (tab, content) => ({ title: id, view: () => loaded(source, 'this job', (job) => [frame(job, tab), content(job)]) }),
  };
}
