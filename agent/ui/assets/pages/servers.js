import { h } from '../lib/dom.js';
import { hostPort } from '../lib/format.js';
import { session } from '../lib/session.js';
import { badge, card, heading, mono } from '../parts/basics.js';
import { loaded } from '../parts/feedback.js';
import { plain, table } from '../parts/table.js';

export function serversPage(live) {
  const members = live.poll('agent/members');
  const peers = live.poll('status/peers', { stale: true });
  const address = ({ Addr, Tags }) => hostPort(Tags.rpc_addr || Addr, Tags.port);
  const role = (server) => {
    if (address(server) === session.leader.data) return badge('leader');
    return peers.data && (peers.data.includes(address(server)) ? 'follower' : 'not a peer');
  };
  const serverTable = ({ Members }) => table({
    name: 'servers', rows: (Members ?? []).toSorted((a, b) => a.Name.localeCompare(b.Name)), key: (server) => server.Name, empty: 'No servers',
    columns: [
      { title: 'Server', sort: (server) => server.Name, cell: (server) => h('strong', server.Name) },
      { title: 'State', sort: (server) => server.Status, cell: (server) => badge(server.Status) },
      { title: 'Role', cell: role },
      { title: 'RPC address', class: 'wide', cell: (server) => mono(address(server)) },
      plain('Datacenter', (server) => server.Tags.dc, 'wide'),
      plain('Version', (server) => server.Tags.build, 'wide'),
    ],
  });
  return { title: 'Servers', view: () => [heading({ title: 'Servers' }), card(null, loaded(members, 'the servers', serverTable))] };
}
