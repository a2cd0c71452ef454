import { put, route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, entries, megahertz, shortID } from '../lib/format.js';
import { readsEverything } from '../lib/session.js';
import { isUnswapped, nodeState } from '../lib/states.js';
import { allocTable } from '../parts/alloc-table.js';
import { badge, button, card, chips, facts, folded, heading, link, mono, note, pairs, timeline } from '../parts/basics.js';
import { chart, record, SAMPLE_MS } from '../parts/chart.js';
import { act } from '../parts/dialog.js';
import { askToDrain, drainCard } from '../parts/drain.js';
import { blank, loaded, notice } from '../parts/feedback.js';
import { RESOURCES, roomMeter } from '../parts/room.js';

export function nodePage(live, id) {
  const source = live.watch(route`node/${id}`);
  const allocs = live.watch(route`node/${id}/allocations`, { namespace: '*' });
  const usage = live.poll('nodes/usage');
  const samples = { cpu: [], memory: [] };
  const stats = live.poll('client/stats', { node_id: id }, {
    every: SAMPLE_MS,
    when: () => source.data?.Status === 'ready' && !isUnswapped(source.data),
    each(host) {
      record(samples.cpu, host.CPUTicksConsumed);
      record(samples.memory, host.Memory.Used);
    },
  });
  const unseen = unseenCounter(id, usage, allocs);

  const charts = (node) => (host) => h('div.columns.padded',
    chart({ name: 'CPU', samples: samples.cpu, limit: node.NodeResources.Cpu.CpuShares, limitName: 'in all', unit: megahertz }),
    chart({ name: 'Memory', samples: samples.memory, limit: host.Memory.Total, limitName: 'in all', unit: bytes }));
  const view = (node) => [
    heading({
      trail: [link('/ui/clients', 'Nodes')], title: node.Name, state: nodeState(node),
      about: `node ${shortID(id)} · datacenter ${node.Datacenter} · pool ${node.NodePool}`,
      actions: [!node.Drain && eligibilityButton(node), button(node.Drain ? 'Change drain' : 'Drain', () => askToDrain(node, allocs, unseen), 'danger')],
    }),
    ['down', 'disconnected'].includes(node.Status) && notice('bad', 'This node does not answer. Its tasks may still run, and what is shown of them is its last report.'),
    isUnswapped(node) && notice('warn', `${node.StatusDescription}. Its tasks run on, and what is shown of them is from before the takeover.`),
    allocs.data && drainCard(node, allocs.data, unseen()),
    h('div.columns.thirds',
      card('Allocated', loaded(usage, 'what is allocated', (all) => h('div.padded.stack', RESOURCES.map((resource) => roomMeter(resource, all, [node]))))),
      card('In use on the machine', node.Status === 'ready' && !isUnswapped(node) ? loaded(stats, 'its use of CPU and memory', charts(node)) : blank('No measurements', `The node is ${isUnswapped(node) ? 'not swapped yet' : node.Status}.`))),
    card('Allocations', loaded(allocs, 'its allocations', (all) => allocTable(all, { without: ['Node'] }))),
    h('div.columns',
      card('Events', timeline((node.Events ?? []).map((event) => ({ time: event.Timestamp, title: event.Message, text: event.Subsystem })))),
      card('Details', details(node))),
    folded('Attributes', pairs(node.Attributes)),
    Object.keys(node.Meta).length > 0 && folded('Meta', pairs(node.Meta)),
  ];
  return { title: `Node ${shortID(id)}`, view: () => loaded(source, 'this node', view) };
}

// The node's sum counts what the token may not read. The two answers come apart, so they are compared only when the sum is the newer.
function unseenCounter(id, usage, allocs) {
  let compared;
  let unseen = 0;
  return () => {
    if (usage.data && allocs.data && compared !== usage.data) {
      compared = usage.data;
      unseen = (usage.data[id]?.Allocations ?? 0) - allocs.data.filter((alloc) => !alloc.Released).length;
    }
    return readsEverything() ? 0 : unseen;
  };
}

function eligibilityButton(node) {
  const open = node.SchedulingEligibility === 'eligible';
  const change = () => put(route`node/${node.ID}/eligibility`, { NodeID: node.ID, Eligibility: open ? 'ineligible' : 'eligible' });
  return button(open ? 'Make ineligible' : 'Make eligible', () => act(change, open ? 'The node takes no new work. What it has keeps running.' : 'The node takes new work.'));
}

function details(node) {
  const drivers = entries(node.Drivers).filter(([, driver]) => driver.Detected);
  const volumes = Object.keys(node.HostVolumes ?? {});
  return facts({
    ID: mono(node.ID),
    Address: mono(node.HTTPAddr),
    Class: node.NodeClass,
    Version: node.Attributes['nomad.version'],
    System: [node.Attributes['os.name'], node.Attributes['os.version'], node.Attributes['cpu.arch']].filter(Boolean).join(' '),
    Drivers: drivers.length > 0 && drivers.map(([name, driver]) => h('div', `${name} `, !driver.Healthy && [badge('unhealthy'), note(driver.HealthDescription)])),
    'Host volumes': volumes.length > 0 && chips(volumes),
  });
}
