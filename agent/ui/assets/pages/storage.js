import { route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, entries } from '../lib/format.js';
import { to } from '../lib/links.js';
import { allocTable } from '../parts/alloc-table.js';
import { allocLink, badge, card, heading, link, nodeLink, note } from '../parts/basics.js';
import { loaded } from '../parts/feedback.js';
import { namespaceColumn, plain, table } from '../parts/table.js';

export const volumeState = (volume) => (volume.Schedulable ? 'schedulable' : 'unschedulable');
export const nodesHealthy = (plugin) => `${plugin.NodesHealthy} of ${plugin.NodesExpected} healthy`;
export const controllersHealthy = (plugin) => (plugin.ControllerRequired || plugin.ControllersExpected ? `${plugin.ControllersHealthy} of ${plugin.ControllersExpected} healthy` : 'not needed');

const pluginState = (plugin) => (plugin.NodesHealthy > 0 && (!plugin.ControllerRequired || plugin.ControllersHealthy > 0) ? 'healthy' : 'unhealthy');
const inNamespace = (volume) => `${volume.Namespace}/${volume.ID}`;

export function storagePage(live) {
  const csi = live.watch('volumes', { type: 'csi', namespace: '*' });
  const host = live.watch('volumes', { type: 'host', namespace: '*' });
  const plugins = live.watch('plugins', { type: 'csi' });
  return {
    title: 'Storage',
    view: () => [
      heading({ title: 'Storage' }),
      card('CSI volumes', loaded(csi, 'the CSI volumes', csiTable)),
      card('CSI plugins', loaded(plugins, 'the plugins', pluginTable)),
      card('Dynamic host volumes', loaded(host, 'the host volumes', hostTable)),
    ],
  };
}

function csiTable(rows) {
  return table({
    name: 'volumes', rows, key: inNamespace, empty: ['No CSI volumes', 'Add one with "nomad volume create".'],
    search: (volume) => `${volume.ID} ${volume.Name} ${volume.PluginID}`,
    columns: [
      { title: 'Volume', sort: (volume) => volume.ID, cell: (volume) => h('strong', link(to.csiVolume(volume.ID, volume.Namespace), volume.ID)) },
      { title: 'State', sort: volumeState, cell: (volume) => badge(volumeState(volume)) },
      namespaceColumn(rows),
      { title: 'Claims', cell: (volume) => `${volume.CurrentWriters} writing, ${volume.CurrentReaders} reading` },
      { title: 'Plugin', class: 'wide', cell: (volume) => link(to.plugin(volume.PluginID), volume.PluginID) },
    ],
  });
}

function hostTable(rows) {
  return table({
    name: 'host volumes', rows, key: inNamespace, empty: ['No dynamic host volumes', "Those in a node's configuration are on its page."],
    columns: [
      { title: 'Volume', sort: (volume) => volume.Name, cell: (volume) => h('strong', link(to.hostVolume(volume.ID, volume.Namespace), volume.Name)) },
      { title: 'State', cell: (volume) => badge(volume.State) },
      namespaceColumn(rows),
      { title: 'Node', cell: (volume) => nodeLink(volume.NodeID) },
      { title: 'Size', class: 'wide', cell: (volume) => volume.CapacityBytes > 0 && bytes(volume.CapacityBytes) },
    ],
  });
}

function pluginTable(rows) {
  return table({
    name: 'plugins', rows, key: (plugin) => plugin.ID, empty: ['No plugins', 'A task with a csi_plugin block adds one.'],
    columns: [
      { title: 'Plugin', cell: (plugin) => [h('strong', link(to.plugin(plugin.ID), plugin.ID)), note(plugin.Provider)] },
      { title: 'State', cell: (plugin) => badge(pluginState(plugin)) },
      plain('Controllers', controllersHealthy, 'wide'),
      plain('Nodes', nodesHealthy),
    ],
  });
}

export function pluginPage(live, id) {
  const source = live.watch(route`plugin/csi/${id}`);
  const instances = (plugin) => table({
    name: 'instances', key: (row) => row.role + row.node, empty: 'No instance runs',
    rows: [['controller', plugin.Controllers], ['node', plugin.Nodes]].flatMap(([role, infos]) => entries(infos).map(([node, info]) => ({ ...info, role, node }))),
    columns: [
      plain('Role', (row) => row.role),
      { title: 'State', cell: (row) => [badge(row.Healthy ? 'healthy' : 'unhealthy'), !row.Healthy && note(row.HealthDescription)] },
      { title: 'Node', cell: (row) => nodeLink(row.node, plugin.Allocations?.find((alloc) => alloc.NodeID === row.node)?.NodeName) },
      { title: 'Allocation', class: 'wide', cell: (row) => allocLink(row.AllocID) },
    ],
  });
  return {
    title: id,
    view: () => loaded(source, 'this plugin', (plugin) => [
      heading({
        trail: [link('/ui/storage', 'Storage')], title: id, state: pluginState(plugin),
        about: `${plugin.Provider} ${plugin.Version} · controllers: ${controllersHealthy(plugin)} · nodes: ${nodesHealthy(plugin)}`,
      }),
      card('Instances', instances(plugin)),
      card('Allocations', allocTable(plugin.Allocations ?? [], { searchable: false })),
    ]),
  };
}
