import { route } from '../lib/api.js';
import { entries, shortID } from '../lib/format.js';
import { to } from '../lib/links.js';
import { badge, card, heading, link, mono, note, when } from '../parts/basics.js';
import { loaded } from '../parts/feedback.js';
import { jobFrame } from '../parts/job-frame.js';
import { placementReasons } from '../parts/placement.js';
import { plain, table } from '../parts/table.js';

const NEWEST = { reverse: true, per_page: 1000 };

export function evaluationsPage(live) {
  const evals = live.watch('evaluations', { namespace: '*', ...NEWEST });
  return {
    title: 'Evaluations',
    view: () => [heading({ title: 'Evaluations', about: 'The last 1,000 times that the scheduler looked at a job.' }), evalCard(evals, true)],
  };
}

export function jobEvaluationsPage(live, id, namespace) {
  const evals = live.watch(route`job/${id}/evaluations`, { namespace, ...NEWEST });
  return jobFrame(live, id, namespace).page('Evaluations', () => evalCard(evals, false));
}

function evalCard(evals, withJob) {
  const reasons = (e) => entries(e.FailedTGAllocs).map(([group, metric]) => note(`No place for "${group}". ${placementReasons(metric).join(' ')}`));
  return card(null, loaded(evals, 'the evaluations', (rows) => table({
    name: 'evaluations', rows, key: (e) => e.ID, empty: 'No evaluations',
    search: (e) => `${e.ID} ${e.JobID}`,
    filters: { state: (e) => e.Status, cause: (e) => e.TriggeredBy },
    columns: [
      { title: 'ID', class: withJob && 'wide', cell: (e) => mono(shortID(e.ID)) },
      withJob && { title: 'Job', sort: (e) => e.JobID, cell: (e) => link(to.job(e.JobID, e.Namespace), e.JobID) },
      { title: 'State', sort: (e) => e.Status, cell: (e) => [badge(e.Status), note(e.StatusDescription), e.Status === 'pending' && e.WaitUntil && note(['Due ', when(e.WaitUntil)]), reasons(e)] },
      plain('Cause', (e) => e.TriggeredBy, 'wide'),
      { title: 'Created', sort: (e) => -e.CreateTime, cell: (e) => when(e.CreateTime) },
    ],
  })));
}
