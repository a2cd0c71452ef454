// The drain dialog, and the progress of a drain. The servers say which wave each allocation is in.

import { put, route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, parseDuration, toDate } from '../lib/format.js';
import { allocNote, allocState, isWanted } from '../lib/states.js';
import { allocLink, badge, button, card, note, when } from './basics.js';
import { ask } from './dialog.js';
import { loaded, notice } from './feedback.js';
import { checkbox, field, input, radio } from './forms.js';

const WAVES = ['Service and batch jobs', 'System jobs', 'Storage plugins'];
const LISTED_PER_WAVE = 100;

const isSystem = (alloc) => alloc.Job.Type === 'system';
const inWave = (allocs, i) => allocs.filter((alloc) => alloc.DrainWave === i + 1).sort((a, b) => a.Released - b.Released || a.Name.localeCompare(b.Name));
const setDrain = (node, body) => put(route`node/${node.ID}/drain`, { NodeID: node.ID, ...body });

function wave(i, state, allocs, describe) {
  return h('li.wave', { 'data-state': state },
    h('div.row.spread', h('strong', `Wave ${i + 1}: ${WAVES[i]}`), state ? badge(state) : note(allocs.length ? count(allocs.length, 'allocation') : 'nothing')),
    h('ul',
      allocs.slice(0, LISTED_PER_WAVE).map((alloc) => h('li', { key: alloc.ID }, h('span', allocLink(alloc.ID), ` ${alloc.Name}`), describe(alloc))),
      allocs.length > LISTED_PER_WAVE && h('li', note(`and ${allocs.length - LISTED_PER_WAVE} more`))));
}

// unseen is how many allocations on the node the token may not read.
function unseenNotice(unseen) {
  return unseen > 0 && notice('warn', `The drain also covers ${count(unseen, 'allocation')} that your token may not read.`);
}

export function askToDrain(node, allocs, unseen) {
  const values = { pace: 'deadline', deadline: '1h', keepSystem: node.DrainStrategy?.IgnoreSystemJobs };
  const deadlines = { deadline: () => parseDuration(values.deadline), none: () => 0, force: () => -1e9 };
  const preview = (all) => {
    const present = all.filter((alloc) => !alloc.Released);
    const staying = present.filter((alloc) => values.keepSystem && isSystem(alloc));
    const leaving = present.filter((alloc) => !staying.includes(alloc));
    return [
      h('ol.waves', WAVES.map((_, i) => wave(i, null, inWave(leaving, i), (alloc) => note(fate(alloc, values.pace))))),
      staying.length > 0 && note(`Staying: ${staying.map((alloc) => alloc.Name).join(', ')}`),
    ];
  };
  ask({
    title: `Drain ${node.Name}?`, verb: 'Drain node', danger: true, wide: true,
    ready: () => Boolean(allocs.data || allocs.error),
    body: () => h('div.columns',
      h('div.stack',
        radio(values, 'pace', 'deadline', 'With a deadline', 'Services move at the pace of their migrate blocks, and batch work may finish. At the deadline, the rest is forced.'),
        values.pace === 'deadline' && field('Deadline', input(values, 'deadline', { required: true })),
        radio(values, 'pace', 'none', 'Without a deadline', 'The same, for as long as it takes.'),
        radio(values, 'pace', 'force', 'Force', 'All of a wave stops at once, even if that leaves a service with nothing running, and batch work is cut short. '
          + 'The waves keep their order, and each task still gets its kill_timeout.'),
        checkbox(values, 'keepSystem', 'Leave system jobs running')),
      h('div.stack',
        h('p', 'The node takes no new work. Each wave begins when all of the one before has gone.'),
        loaded(allocs, 'its allocations', preview),
        unseenNotice(unseen()))),
    action: () => setDrain(node, { DrainSpec: { Deadline: deadlines[values.pace](), IgnoreSystemJobs: Boolean(values.keepSystem) } }),
  });
}

function fate(alloc, pace) {
  if (!isWanted(alloc)) return 'is stopping already';
  if (pace === 'force' || isSystem(alloc)) return alloc.DrainWave === 1 ? 'stops at once' : 'stops when its wave begins';
  if (alloc.Job.Type === 'service') return 'moves at the pace of its migrate block';
  return pace === 'none' ? 'may finish' : 'may finish until the deadline';
}

// drainCard shows the drain that is under way, or the last one while the node is still closed.
export function drainCard(node, allocs, unseen) {
  const { DrainStrategy: drain, LastDrain: last } = node;
  if (!drain && (last?.Status !== 'complete' || node.SchedulingEligibility === 'eligible')) return null;
  const began = toDate(last?.StartedAt);
  const covered = allocs.filter((alloc) => (alloc.Released
    ? alloc.DesiredTransition?.Migrate && toDate(alloc.ModifyTime) >= began
    : drain && !(drain.IgnoreSystemJobs && isSystem(alloc))));
  const turn = WAVES.findIndex((_, i) => inWave(covered, i).some((alloc) => !alloc.Released));
  const waves = WAVES.map((_, i) => {
    const members = inWave(covered, i);
    const left = members.some((alloc) => !alloc.Released);
    const state = members.length === 0 ? 'empty' : !left ? 'done' : i === turn ? 'in progress' : 'waiting';
    return wave(i, state, members, (alloc) => [badge(allocState(alloc)), note(progressNote(alloc, i === turn, drain))]);
  });
  return card(drain ? 'Drain' : 'Drain complete', h('div.padded.stack',
    h('p.note', 'Began ', when(last?.StartedAt), drain ? [' · ', pacing(drain)] : [' · ended ', when(last.UpdatedAt)]),
    node.Status !== 'ready' && notice('warn', `The node is ${node.Status}, so its tasks may still run.`),
    h('ol.waves', waves),
    drain && unseenNotice(unseen)),
  drain && button('Cancel drain', () => askToCancel(node)));
}

function pacing(drain) {
  if (drain.Deadline < 0) return 'forced';
  return drain.ForceDeadline ? ['deadline ', when(drain.ForceDeadline)] : 'no deadline';
}

function progressNote(alloc, itsTurn, drain) {
  if (alloc.Released || !isWanted(alloc)) return allocNote(alloc);
  if (!itsTurn) return 'Waiting for the waves before it.';
  if (alloc.DesiredTransition?.Migrate) return 'Marked for migration.';
  if (isSystem(alloc) || drain.Deadline < 0) return 'About to stop.';
  if (alloc.Job.Type === 'service') return `Waiting for more of its group to be healthy${drain.ForceDeadline ? ', or for the deadline' : ''}.`;
  return drain.ForceDeadline ? 'May finish until the deadline.' : 'May finish.';
}

function askToCancel(node) {
  const values = { eligible: true };
  ask({
    title: `Cancel the drain of ${node.Name}?`, verb: 'End the drain',
    body: () => [h('p', 'What has been told to stop still stops. The rest stays.'), checkbox(values, 'eligible', 'Let the node take new work again')],
    action: () => setDrain(node, { DrainSpec: null, MarkEligible: values.eligible }),
  });
}
