import { route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes } from '../lib/format.js';
import { to } from '../lib/links.js';
import { allocTable } from '../parts/alloc-table.js';
import { card, facts, heading, link, mono, nodeLink } from '../parts/basics.js';
import { loaded, notice } from '../parts/feedback.js';
import { plain } from '../parts/table.js';
import { controllersHealthy, nodesHealthy, volumeState } from './storage.js';

const trail = () => [link('/ui/storage', 'Storage')];
const modes = (volume) => (volume.RequestedCapabilities ?? []).map((mode) => h('div', `${mode.AccessMode}, ${mode.AttachmentMode}`));

function claims(volume, more) {
  return card('Claims', allocTable(volume.Allocations ?? [], { more, without: ['Version'], searchable: false, empty: ['No claims', 'No allocation holds this volume.'] }));
}

export function csiVolumePage(live, id, namespace) {
  const source = live.watch(route`volume/csi/${id}`, { namespace });
  return {
    title: id,
    view: () => loaded(source, 'this volume', (volume) => [
      heading({ trail: trail(), title: id, state: volumeState(volume), about: `CSI volume · namespace ${namespace}` }),
      (volume.WaitingFor ?? []).map((reason) => notice('warn', h('strong', 'Waiting for '), `${reason}.`)),
      claims(volume, [plain('Claim', (alloc) => (alloc.ID in volume.WriteAllocs ? 'write' : 'read'))]),
      card('Details', facts({
        Name: volume.Name,
        'External ID': mono(volume.ExternalID),
        Size: volume.Capacity > 0 && bytes(volume.Capacity),
        Plugin: link(to.plugin(volume.PluginID), volume.PluginID),
        Controllers: controllersHealthy(volume),
        Nodes: nodesHealthy(volume),
        Modes: modes(volume),
      })),
    ]),
  };
}

export function hostVolumePage(live, id, namespace) {
  const source = live.watch(route`volume/host/${id}`, { namespace });
  return {
    title: 'Host volume',
    view: () => loaded(source, 'this volume', (volume) => [
      heading({ trail: trail(), title: volume.Name, state: volume.State, about: `dynamic host volume · namespace ${namespace}` }),
      claims(volume),
      card('Details', facts({
        ID: mono(volume.ID),
        Node: nodeLink(volume.NodeID),
        Path: mono(volume.HostPath),
        Size: volume.CapacityBytes > 0 && bytes(volume.CapacityBytes),
        Plugin: volume.PluginID,
        Modes: modes(volume),
      })),
    ]),
  };
}
