import { h } from '../lib/dom.js';
import { param } from '../lib/router.js';
import { card, heading } from '../parts/basics.js';
import { loaded } from '../parts/feedback.js';
import { jobTable } from '../parts/job-table.js';

export function jobsPage(live) {
  const jobs = live.watch('jobs', { namespace: '*' });
  // A launched or dispatched job is listed under its parent, unless that is gone or a search asks for it.
  const listed = (all) => {
    const names = new Set(all.map((job) => `${job.Namespace}/${job.ID}`));
    return param('search') ? all : all.filter((job) => !names.has(`${job.Namespace}/${job.ParentID}`));
  };
  return {
    title: 'Jobs',
    view: () => [
      heading({ title: 'Jobs', actions: h('a.button.primary', { href: '/ui/jobs/run' }, 'Run a job') }),
      card(null, loaded(jobs, 'the jobs', (all) => jobTable(listed(all), ['No jobs', 'Run one from here, or with "nomad job run".']))),
    ],
  };
}
