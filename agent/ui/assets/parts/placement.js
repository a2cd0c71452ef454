// Why the scheduler found no place, in words.

import { h } from '../lib/dom.js';
import { count, entries } from '../lib/format.js';
import { notice } from './feedback.js';

export function placementFailures(failedGroups) {
  return entries(failedGroups).map(([group, metric]) => notice('warn',
    h('strong', `No place for ${count(metric.CoalescedFailures + 1, 'allocation')} of group "${group}"`),
    h('ul', placementReasons(metric).map((reason) => h('li', reason)))));
}

export function placementReasons(metric) {
  const nodes = (n, one, many) => `${count(n, 'node')} ${n === 1 ? one : many}`;
  const exhausted = entries(metric.DimensionExhausted);
  return [
    metric.NodesEvaluated === 0 && "No node is ready and eligible in the job's pool and datacenters.",
    entries(metric.NodesAvailable).map(([datacenter, n]) => n === 0 && `Datacenter "${datacenter}" has no node available.`),
    entries(metric.ConstraintFiltered).map(([constraint, n]) => `${nodes(n, 'is', 'are')} ruled out by: ${constraint}`),
    exhausted.map(([what, n]) => (/^(cpu|cores|memory|disk)$/.test(what)
      ? `${nodes(n, 'has', 'have')} too little free ${what === 'cpu' ? 'CPU' : what}.`
      : `${nodes(n, 'has', 'have')} no room: ${what}`)),
    exhausted.length === 0 && metric.NodesExhausted > 0 && `${nodes(metric.NodesExhausted, 'has', 'have')} no room.`,
  ].flat().filter(Boolean);
}
