// The addresses of pages. routes.js reads them.

import { route } from './api.js';

const withTab = (base, tab) => (tab ? `${base}/${tab}` : base);

export const to = {
  job: (id, namespace, tab) => withTab(route`/ui/jobs/${id}@${namespace}`, tab),
  alloc: (id, tab) => withTab(route`/ui/allocations/${id}`, tab),
  logs: (id, task, type = 'stdout') => route`/ui/allocations/${id}/logs?task=${task}&type=${type}`,
  file: (id, path) => `${to.alloc(id, 'fs')}/${path.split('/').filter(Boolean).map(encodeURIComponent).join('/')}`,
  node: (id) => route`/ui/clients/${id}`,
  csiVolume: (id, namespace) => route`/ui/storage/volumes/csi/${id}@${namespace}`,
  hostVolume: (id, namespace) => route`/ui/storage/volumes/dynamic/${id}@${namespace}`,
  plugin: (id) => route`/ui/storage/plugins/${id}`,
  service: (name, namespace) => route`/ui/services/${name}@${namespace}`,
  variable: (path, namespace) => route`/ui/variables/var/${path}@${namespace}`,
  signIn: () => route`/ui/settings/tokens?next=${location.pathname + location.search}`,
};
