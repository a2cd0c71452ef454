// The word for each thing's state. What is wanted is never shown as if it had been observed.

const TONES = {
  good: ['running', 'ready', 'alive', 'healthy', 'successful', 'success', 'schedulable', 'stable', 'leader', 'done'],
  busy: ['pending', 'starting', 'initializing', 'in progress', 'canary', 'current'],
  warn: ['stopping', 'draining', 'queued', 'blocked', 'paused', 'unknown', 'disconnected', 'ineligible', 'unswapped', 'leaving', 'locked'],
  bad: ['failed', 'failure', 'lost', 'down', 'unhealthy', 'unschedulable', 'unavailable'],
};
const toneByWord = new Map(Object.entries(TONES).flatMap(([tone, words]) => words.map((word) => [word, tone])));

export const tone = (word) => toneByWord.get(word) ?? 'quiet';

export function jobState(job) {
  if (!job.Stop) return job.Status;
  return job.Status === 'dead' ? 'stopped' : 'stopping';
}

export const isWanted = (alloc) => alloc.DesiredStatus === 'run';
export const isOutOfReach = (alloc) => alloc.ClientStatus === 'lost' || alloc.ClientStatus === 'unknown';

export function allocState(alloc) {
  return isWanted(alloc) || alloc.Released || isOutOfReach(alloc) ? alloc.ClientStatus : 'stopping';
}

// allocNote says why an allocation is not simply running or gone.
export function allocNote(alloc) {
  const waiting = alloc.WaitingFor ? `Waiting for ${alloc.WaitingFor}.` : '';
  return isOutOfReach(alloc) ? `Its node does not answer, so its tasks may still run. ${waiting}`.trim() : waiting;
}

export function taskState(alloc, task) {
  if (task?.State === 'dead') return task.Failed ? 'failed' : 'ended';
  // The last report of a silent node is not the present.
  if (isOutOfReach(alloc)) return 'unknown';
  if (alloc.Released) return 'ended';
  return isWanted(alloc) ? task?.State ?? 'pending' : 'stopping';
}

// After a takeover, a node that still runs upstream stays ready and says what it waits for.
export const isUnswapped = (node) => node.Status === 'ready' && Boolean(node.StatusDescription);

export function nodeState(node) {
  if (node.Status !== 'ready') return node.Status;
  if (node.Drain) return 'draining';
  if (isUnswapped(node)) return 'unswapped';
  return node.SchedulingEligibility === 'eligible' ? 'ready' : 'ineligible';
}

// tally counts the items in each state.
export function tally(items, stateOf) {
  const counts = new Map();
  for (const item of items) counts.set(stateOf(item), (counts.get(stateOf(item)) ?? 0) + 1);
  return counts;
}
