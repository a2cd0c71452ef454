import { route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, count, entries, hostPort, megahertz } from '../lib/format.js';
import { to } from '../lib/links.js';
import { isOutOfReach, taskState } from '../lib/states.js';
import { allocFrame, askToRestart, tasksOf } from '../parts/alloc-frame.js';
import { allocLink, badge, button, card, facts, link, mono, note, timeline, when } from '../parts/basics.js';
import { chart, record, SAMPLE_MS } from '../parts/chart.js';
import { blank, loaded } from '../parts/feedback.js';
import { table } from '../parts/table.js';

const isMeasurable = (alloc) => alloc?.ClientStatus === 'running' && !alloc.Released;

export function allocPage(live, id) {
  const frame = allocFrame(live, id);
  const onNode = () => isMeasurable(frame.source.data);
  const history = new Map();
  const samplesOf = (task) => history.get(task) ?? history.set(task, { cpu: [], memory: [] }).get(task);
  const stats = live.poll(route`client/allocation/${id}/stats`, {}, {
    every: SAMPLE_MS, when: onNode,
    each(answer) {
      for (const [task, { ResourceUsage: used }] of entries(answer.Tasks)) {
        record(samplesOf(task).cpu, used.CpuStats.TotalTicks);
        record(samplesOf(task).memory, used.MemoryStats.RSS || used.MemoryStats.Usage);
      }
    },
  });
  const checks = live.poll(route`client/allocation/${id}/checks`, {}, { when: onNode });

  return frame.page('Overview', (alloc) => [
    wantedAndObserved(alloc),
    tasksOf(alloc).map((task) => taskCard(alloc, task, stats, samplesOf(task.Name))),
    onNode() && Object.keys(checks.data ?? {}).length > 0 && card('Checks', loaded(checks, 'its checks', checkTable)),
    h('div.columns', card('Events', events(alloc)), card('Details', details(alloc))),
  ]);
}

function wantedAndObserved(alloc) {
  const tile = (name, word, text) => h('div.card.tile', h('h2', name), h('p.figure', word), note(text));
  const freedom = isOutOfReach(alloc) ? 'Given up with its node.' : 'Its ports, cores and memory can be used again.';
  return h('div.tiles',
    tile('Wanted', alloc.DesiredStatus, alloc.DesiredDescription || 'What the servers ask for.'),
    tile('Observed', alloc.ClientStatus, alloc.ClientDescription || 'What its node last reported.'),
    tile('Resources', alloc.Released ? 'released' : 'held', alloc.Released ? freedom : 'Until its node confirms that it has ended.'));
}

function taskCard(alloc, task, stats, samples) {
  const seen = alloc.TaskStates?.[task.Name];
  const state = taskState(alloc, seen);
  const given = alloc.AllocatedResources.Tasks[task.Name];
  const charts = () => h('div.columns.padded',
    chart({ name: 'CPU', samples: samples.cpu, limit: given.Cpu.CpuShares, limitName: 'reserved', unit: megahertz }),
    chart({ name: 'Memory', samples: samples.memory, limit: given.Memory.MemoryMB * 2 ** 20, limitName: 'reserved', unit: bytes }));
  return card([`Task ${task.Name} `, badge(state)], [
    facts({
      Driver: task.Driver,
      Image: typeof task.Config?.image === 'string' && task.Config.image,
      Lifecycle: task.Lifecycle && `${task.Lifecycle.Hook}${task.Lifecycle.Sidecar ? ' sidecar' : ''}`,
      Started: when(seen?.StartedAt),
      Ended: seen?.State === 'dead' && when(seen.FinishedAt),
      Restarts: seen?.Restarts ?? 0,
    }),
    isMeasurable(alloc) && seen?.State === 'running' && loaded(stats, 'its use of CPU and memory', charts),
  ], [
    h('a.button.small', { href: to.logs(alloc.ID, task.Name) }, 'Logs'),
    state === 'running' && button('Restart task', () => askToRestart(alloc, task.Name), 'small'),
  ]);
}

function eventTone(event) {
  if (event.FailsTask || /fail|error/i.test(event.Type) || Number(event.Details?.exit_code)) return 'bad';
  if (/kill|restart/i.test(event.Type)) return 'warn';
  return event.Type === 'Started' ? 'good' : 'quiet';
}

function events(alloc) {
  const tasks = entries(alloc.TaskStates);
  const all = tasks.flatMap(([task, state]) => (state.Events ?? []).map((event) => ({
    time: event.Time, title: tasks.length > 1 ? `${task}: ${event.Type}` : event.Type, text: event.DisplayMessage, tone: eventTone(event),
  })));
  return all.length > 0 ? timeline(all) : blank('No events', 'Its node has reported nothing.');
}

function checkTable(checks) {
  return table({
    name: 'checks', rows: Object.values(checks), key: (check) => check.ID, empty: 'No checks',
    columns: [
      { title: 'Check', cell: (check) => [check.Check, note(check.Service)] },
      { title: 'State', cell: (check) => badge(check.Status) },
      { title: 'Output', cell: (check) => h('span.lines', check.Output) },
    ],
  });
}

function details(alloc) {
  const ports = alloc.AllocatedResources.Shared.Ports ?? [];
  const volumes = entries(alloc.Job.TaskGroups.find((group) => group.Name === alloc.TaskGroup)?.Volumes).map(([, volume]) => volume);
  const source = (volume) => volume.Source + (volume.PerAlloc ? alloc.Name.slice(alloc.Name.lastIndexOf('[')) : '');
  const healthy = alloc.DeploymentStatus?.Healthy;
  return facts({
    ID: mono(alloc.ID),
    Namespace: alloc.Namespace,
    'Judged at its start': healthy != null && badge(healthy ? 'healthy' : 'unhealthy'),
    Ports: ports.length > 0 && ports.map((port) => h('div', `${port.Label} `, mono(hostPort(port.HostIP, port.Value)), port.To > 0 && ` → ${port.To}`)),
    Volumes: volumes.length > 0 && volumes.map((volume) => h('div', volume.Type === 'csi' ? link(to.csiVolume(source(volume), alloc.Namespace), source(volume)) : source(volume))),
    Replaces: allocLink(alloc.PreviousAllocation),
    'Replaced by': allocLink(alloc.NextAllocation),
    'Evicted for': allocLink(alloc.PreemptedByAllocation),
    Rescheduled: alloc.RescheduleTracker && count(alloc.RescheduleTracker.Events.length, 'time'),
  });
}
