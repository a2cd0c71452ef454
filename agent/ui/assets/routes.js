// Each row is a pattern for the path after /ui/, the section of the menu, and the page. The first match wins.

import { h } from './lib/dom.js';
import { param } from './lib/router.js';
import { allocFilesPage } from './pages/alloc-files.js';
import { allocLogsPage } from './pages/alloc-logs.js';
import { allocPage } from './pages/alloc.js';
import { allocsPage } from './pages/allocs.js';
import { capacityPage } from './pages/capacity.js';
import { evaluationsPage, jobEvaluationsPage } from './pages/evaluations.js';
import { editJobPage, runJobPage } from './pages/job-editor.js';
import { jobVersionsPage } from './pages/job-versions.js';
import { jobPage } from './pages/job.js';
import { jobsPage } from './pages/jobs.js';
import { nodePage } from './pages/node.js';
import { nodesPage } from './pages/nodes.js';
import { serversPage } from './pages/servers.js';
import { servicePage, servicesPage } from './pages/services.js';
import { signInPage } from './pages/sign-in.js';
import { pluginPage, storagePage } from './pages/storage.js';
import { newVariablePage, variablePage, variablesPage } from './pages/variables.js';
import { csiVolumePage, hostVolumePage } from './pages/volume.js';
import { blank } from './parts/feedback.js';

// named matches PREFIX/NAME@NAMESPACE/SUFFIX, where the name may have slashes and the namespace may be left out.
function named(prefix, suffix, section, page) {
  const open = (live, name, namespace) => page(live, name, namespace || param('namespace') || 'default');
  return [
    [new RegExp(`^${prefix}/(.+)(?:@|%40)([\\w-]+)${suffix}$`), section, open],
    [new RegExp(`^${prefix}/([^@]+)${suffix.includes('?') ? '' : suffix}$`), section, open],
  ];
}

function missingPage() {
  return { title: 'No such page', view: () => blank('No such page', ['The address names nothing here. ', h('a', { href: '/ui/jobs' }, 'See the jobs.')]) };
}

export const routes = [
  [/^(?:jobs)?$/, 'jobs', jobsPage],
  [/^jobs\/run$/, 'jobs', runJobPage],
  ...named('jobs', '/versions', 'jobs', jobVersionsPage),
  ...named('jobs', '/evaluations', 'jobs', jobEvaluationsPage),
  ...named('jobs', '/definition', 'jobs', editJobPage),
  // Upstream's other pages of a job are all parts of this one.
  ...named('jobs', '(?:/.*)?', 'jobs', jobPage),
  [/^allocations$/, 'allocations', allocsPage],
  [/^allocations\/([^/]+)\/fs(?:\/(.*))?$/, 'allocations', allocFilesPage],
  [/^allocations\/([^/]+)(?:\/([^/]+))?\/logs$/, 'allocations', allocLogsPage],
  [/^allocations\/([^/]+)/, 'allocations', allocPage],
  [/^evaluations$/, 'evaluations', evaluationsPage],
  [/^clients$/, 'clients', nodesPage],
  [/^clients\/([^/]+)/, 'clients', nodePage],
  [/^topology$/, 'topology', capacityPage],
  [/^servers(?:\/.*)?$/, 'servers', serversPage],
  ...named('(?:storage/volumes/csi|csi/volumes)', '', 'storage', csiVolumePage),
  ...named('storage/volumes/dynamic', '', 'storage', hostVolumePage),
  [/^(?:storage|csi)\/plugins\/([^/]+)/, 'storage', pluginPage],
  [/^(?:storage|csi)(?:\/.*)?$/, 'storage', storagePage],
  [/^services$/, 'services', servicesPage],
  ...named('services', '', 'services', servicePage),
  [/^variables\/new$/, 'variables', newVariablePage],
  ...named('variables/var', '', 'variables', variablePage),
  [/^variables(?:\/path\/(.*))?$/, 'variables', variablesPage],
  [/^settings(?:\/tokens)?$/, 'settings', signInPage],
  [/^/, '', missingPage],
];
