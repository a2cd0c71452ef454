import { route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { hostPort } from '../lib/format.js';
import { to } from '../lib/links.js';
import { allocLink, card, chips, heading, link, mono, nodeLink } from '../parts/basics.js';
import { loaded } from '../parts/feedback.js';
import { namespaceColumn, plain, table } from '../parts/table.js';

export function servicesPage(live) {
  const spaces = live.watch('services', { namespace: '*' });
  const serviceTable = (all) => {
    const rows = all.flatMap(({ Namespace, Services }) => Services.map((service) => ({ ...service, Namespace })));
    return table({
      name: 'services', rows, key: (service) => `${service.Namespace}/${service.ServiceName}`,
      empty: ['No services', 'Those with provider = "nomad" appear here. Consul keeps its own.'],
      search: (service) => `${service.ServiceName} ${service.Tags.join(' ')}`,
      filters: { namespace: (service) => service.Namespace },
      columns: [
        { title: 'Service', sort: (service) => service.ServiceName, cell: (service) => h('strong', link(to.service(service.ServiceName, service.Namespace), service.ServiceName)) },
        namespaceColumn(rows),
        { title: 'Tags', cell: (service) => chips(service.Tags) },
      ],
    });
  };
  return { title: 'Services', view: () => [heading({ title: 'Services' }), card(null, loaded(spaces, 'the services', serviceTable))] };
}

export function servicePage(live, name, namespace) {
  const instances = live.watch(route`service/${name}`, { namespace });
  const instanceTable = (rows) => table({
    name: 'instances', rows, key: (row) => row.ID, empty: ['No instances', 'Nothing is registered under this name.'],
    columns: [
      { title: 'Address', cell: (row) => mono(hostPort(row.Address, row.Port)) },
      { title: 'Allocation', cell: (row) => allocLink(row.AllocID) },
      { title: 'Job', sort: (row) => row.JobID, cell: (row) => link(to.job(row.JobID, namespace), row.JobID) },
      { title: 'Node', class: 'wide', cell: (row) => nodeLink(row.NodeID) },
      plain('Datacenter', (row) => row.Datacenter, 'wide'),
      { title: 'Tags', class: 'wide', cell: (row) => chips(row.Tags) },
    ],
  });
  return {
    title: name,
    view: () => [
      heading({ trail: [link('/ui/services', 'Services')], title: name, about: `Registered in namespace ${namespace}. Each allocation's page has the results of its checks.` }),
      card(null, loaded(instances, 'this service', instanceTable)),
    ],
  };
}
