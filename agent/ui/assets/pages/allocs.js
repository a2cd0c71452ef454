import { allocState, tally } from '../lib/states.js';
import { allocTable } from '../parts/alloc-table.js';
import { card, heading, legend } from '../parts/basics.js';
import { loaded } from '../parts/feedback.js';

export function allocsPage(live) {
  const allocs = live.watch('allocations', { namespace: '*', task_states: false });
  return {
    title: 'Allocations',
    view: () => [
      heading({ title: 'Allocations', actions: legend([...tally(allocs.data ?? [], allocState)].sort()) }),
      card(null, loaded(allocs, 'the allocations', (all) => allocTable(all, { without: ['Version'], empty: ['No allocations', 'They appear when a job is placed on a node.'] }))),
    ],
  };
}
