import { put, route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { to } from '../lib/links.js';
import { go } from '../lib/router.js';
import { badge, button, card, chips, note, when } from '../parts/basics.js';
import { ask } from '../parts/dialog.js';
import { diff } from '../parts/diff.js';
import { loaded } from '../parts/feedback.js';
import { jobFrame } from '../parts/job-frame.js';

export function jobVersionsPage(live, id, namespace) {
  const frame = jobFrame(live, id, namespace);
  const history = live.watch(route`job/${id}/versions`, { namespace, diffs: true });
  return frame.page('Versions', (job) => loaded(history, 'its versions', ({ Versions, Diffs }) => Versions.map((version, i) => card(
    [
      `Version ${version.Version} `,
      version.Version === job.Version && badge('current'), version.Stable && badge('stable'), version.Stop && badge('stopped'),
      version.VersionTag && chips([version.VersionTag.Name]),
    ],
    h('div.padded.stack',
      note(['Submitted ', when(version.SubmitTime), Diffs?.[i] ? ` · changes since version ${Versions[i + 1].Version}` : ' · the oldest that is kept']),
      Diffs?.[i] && diff(Diffs[i])),
    version.Version !== job.Version && button('Revert to this', () => askToRevert(job, version), 'small'),
  ))));
}

function askToRevert(job, version) {
  const scope = { namespace: job.Namespace };
  ask({
    title: `Revert ${job.ID} to version ${version.Version}?`, verb: 'Revert', danger: true,
    body: () => h('p', version.Stop
      ? 'That version is a stopped one, so this stops the job.'
      : `That definition becomes version ${job.Version + 1}, and is rolled out like any update.`),
    async action() {
      await put(route`job/${job.ID}/revert`, { JobID: job.ID, JobVersion: version.Version, EnforcePriorVersion: job.Version }, scope);
      go(to.job(job.ID, job.Namespace));
    },
  });
}
