// A deployment's progress, with promote, pause and fail.

import { put, route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { entries, shortID } from '../lib/format.js';
import { badge, bar, button, card, legend, when } from './basics.js';
import { act, ask } from './dialog.js';

export const isActive = (deployment) => !['successful', 'failed', 'cancelled'].includes(deployment.Status);

const awaitsPromotion = (group) => group.DesiredCanaries > 0 && !group.Promoted;

export function deploymentCard(deployment) {
  const groups = entries(deployment.TaskGroups);
  const active = isActive(deployment);
  const state = deployment.Status === 'running' ? 'in progress' : deployment.Status;
  return card([`Deployment of version ${deployment.JobVersion} `, badge(state)], h('div.padded.stack',
    h('p.note', `${deployment.StatusDescription} · ${shortID(deployment.ID)}`),
    groups.map(([name, group]) => progress(name, group, active))),
  active && actions(deployment, groups.map(([, group]) => group)));
}

function progress(name, group, active) {
  const unjudged = group.PlacedAllocs - group.HealthyAllocs - group.UnhealthyAllocs;
  const counts = [['healthy', group.HealthyAllocs], ['unhealthy', group.UnhealthyAllocs], [active ? 'starting' : 'not judged', unjudged]];
  return h('div.meter',
    h('div.row.spread', h('strong', name), h('span.note',
      `${group.HealthyAllocs} of ${group.DesiredTotal} healthy`,
      awaitsPromotion(group) && ` · ${group.PlacedCanaries?.length ?? 0} of ${group.DesiredCanaries} canaries placed`,
      active && unjudged > 0 && group.RequireProgressBy && [' · progress is due ', when(group.RequireProgressBy)])),
    bar(counts, group.DesiredTotal),
    legend(counts));
}

function actions(deployment, groups) {
  const change = (verb, more) => put(route`deployment/${verb}/${deployment.ID}`, { DeploymentID: deployment.ID, ...more }, { namespace: deployment.Namespace });
  const paused = deployment.Status === 'paused';
  const promote = {
    title: `Promote version ${deployment.JobVersion}?`, verb: 'Promote canaries', done: 'Promoted.',
    body: () => h('p', 'The allocations of older versions are then replaced, at the pace of the update block. Every canary must be healthy first.'),
    action: () => change('promote', { All: true }),
  };
  const fail = {
    title: 'Fail this deployment?', verb: 'Fail deployment', danger: true,
    body: () => h('p', `Version ${deployment.JobVersion} spreads no further. `, groups.some((group) => group.AutoRevert)
      ? 'Since auto_revert is set, the job goes back to its last stable version, if it has one.'
      : 'The job is not reverted: you can do that under Versions.'),
    action: () => change('fail'),
  };
  return [
    groups.some(awaitsPromotion) && button('Promote', () => ask(promote), 'primary'),
    button(paused ? 'Resume' : 'Pause', () => act(() => change('pause', { Pause: !paused }), paused ? 'Resumed.' : 'Paused.')),
    button('Fail', () => ask(fail), 'danger'),
  ];
}
