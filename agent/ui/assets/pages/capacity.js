// A picture of the whole cluster: one tile for each node, filled as far as it is allocated.

import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { to } from '../lib/links.js';
import { nodeState } from '../lib/states.js';
import { badge, card, heading, note } from '../parts/basics.js';
import { blank, loaded } from '../parts/feedback.js';
import { CPU, held, MEMORY, offered, RESOURCES, roomMeter, usageOf } from '../parts/room.js';
import { NO_NODES } from './nodes.js';

export function capacityPage(live) {
  const nodes = live.watch('nodes', { resources: true });
  const usage = live.poll('nodes/usage');
  return {
    title: 'Capacity',
    view: () => [
      heading({ title: 'Capacity', about: 'What allocations hold, also while they stop. The totals count only nodes that take new work.' }),
      loaded(nodes, 'the nodes', (all) => (all.length === 0 ? blank(...NO_NODES) : loaded(usage, 'what is allocated', (used) => picture(all, used)))),
    ],
  };
}

function picture(nodes, usage) {
  const open = nodes.filter((node) => nodeState(node) === 'ready');
  const places = Map.groupBy(nodes.toSorted((a, b) => a.Name.localeCompare(b.Name)), (node) => `${node.Datacenter} · pool ${node.NodePool}`);
  return [
    h('div.tiles', RESOURCES.map((resource) => {
      const free = open.map((node) => Math.max(0, offered(resource, node) - held(resource, usage, node)));
      return h('div.card.tile',
        h('h2', resource.name),
        h('p.figure', `${resource.unit(free.reduce((a, b) => a + b, 0))} free`),
        roomMeter(resource, usage, open, 'Allocated'),
        note(`The most on one node is ${resource.unit(Math.max(0, ...free))}.`));
    })),
    [...places.keys()].sort().map((place) => card(place, h('div.herd', places.get(place).map((node) => tile(node, usage))), note(count(places.get(place).length, 'node')))),
  ];
}

function tile(node, usage) {
  const state = nodeState(node);
  const tank = (resource) => {
    const share = Math.min(1, held(resource, usage, node) / (offered(resource, node) || 1));
    const title = `${resource.unit(held(resource, usage, node))} of ${resource.unit(offered(resource, node))}`;
    return h('span.tank', { title, class: share > 0.9 ? 'warn' : 'busy', style: { '--share': `${share * 100}%` } }, h('strong', `${Math.round(share * 100)}%`), resource.name);
  };
  return h('a.node-tile', { key: node.ID, href: to.node(node.ID), class: state !== 'ready' && 'closed' },
    h('strong', node.Name),
    h('span.tanks', tank(CPU), tank(MEMORY)),
    h('span.row.spread', h('span.note', count(usageOf(usage, node).Allocations, 'allocation')), state !== 'ready' && badge(state)));
}
