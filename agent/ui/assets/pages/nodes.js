import { h } from '../lib/dom.js';
import { shortID } from '../lib/format.js';
import { isUnswapped, nodeState, tally } from '../lib/states.js';
import { badge, card, heading, legend, nodeLink, note } from '../parts/basics.js';
import { loaded } from '../parts/feedback.js';
import { CPU, held, MEMORY, offered, roomMeter, usageOf } from '../parts/room.js';
import { plain, table } from '../parts/table.js';

export const NO_NODES = ['No nodes', 'Start an agent with the client enabled, and point it at these servers.'];

export function nodesPage(live) {
  const nodes = live.watch('nodes', { resources: true });
  const usage = live.poll('nodes/usage');
  const room = (resource) => ({
    title: `${resource.name} allocated`, class: 'wide gauge',
    sort: (node) => held(resource, usage.data ?? {}, node) / offered(resource, node),
    cell: (node) => usage.data && roomMeter(resource, usage.data, [node], ''),
  });
  const nodeTable = (all) => table({
    name: 'nodes', rows: all.toSorted((a, b) => a.Name.localeCompare(b.Name)), key: (node) => node.ID, empty: NO_NODES,
    search: (node) => `${node.ID} ${node.Name} ${node.Address}`,
    filters: { state: nodeState, datacenter: (node) => node.Datacenter, pool: (node) => node.NodePool, class: (node) => node.NodeClass, version: (node) => node.Version },
    columns: [
      { title: 'Node', sort: (node) => node.Name, cell: (node) => [h('strong', nodeLink(node.ID, node.Name)), note(`${shortID(node.ID)} · ${node.Address}`)] },
      { title: 'State', sort: nodeState, cell: (node) => [badge(nodeState(node)), isUnswapped(node) && note(node.StatusDescription)] },
      plain('Datacenter', (node) => node.Datacenter, 'wide'),
      plain('Pool', (node) => node.NodePool, 'wide'),
      plain('Allocations', (node) => usage.data && usageOf(usage.data, node).Allocations),
      room(CPU),
      room(MEMORY),
    ],
  });
  return {
    title: 'Nodes',
    view: () => [heading({ title: 'Nodes', actions: legend([...tally(nodes.data ?? [], nodeState)].sort()) }), card(null, loaded(nodes, 'the nodes', nodeTable))],
  };
}
