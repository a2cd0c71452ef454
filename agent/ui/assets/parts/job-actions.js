// What can be done to a job.

import { get, put, remove, route, unlessMissing } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { to } from '../lib/links.js';
import { go } from '../lib/router.js';
import { button } from './basics.js';
import { ask } from './dialog.js';
import { checkbox, field, input, textarea } from './forms.js';

const scope = (job) => ({ namespace: job.Namespace });

export function jobActions(job) {
  const launches = !job.Stop && !job.Dispatched;
  return [
    launches && job.ParameterizedJob && button('Dispatch', () => askToDispatch(job), 'primary'),
    launches && job.Periodic && !job.ParameterizedJob && button('Launch now', () => askToLaunch(job), 'primary'),
    job.Stop && button('Start', () => askToStart(job), 'primary'),
    button(job.Stop ? 'Purge' : 'Stop', () => askToStop(job), 'danger'),
  ];
}

function askToStop(job) {
  const values = { purge: job.Stop };
  const purging = 'Its definition and versions are deleted for good.';
  ask({
    title: `${job.Stop ? 'Purge' : 'Stop'} ${job.ID}?`, verb: job.Stop ? 'Purge job' : 'Stop job', danger: true,
    body: () => (job.Stop ? h('p', purging) : [
      h('p', 'Each task gets its kill signal, and is killed if it outlasts its kill_timeout. The job is "stopping" until the nodes confirm that all are gone.'),
      checkbox(values, 'purge', 'Also purge it', purging),
    ]),
    action: () => remove(route`job/${job.ID}`, { ...scope(job), purge: values.purge }),
  });
}

function askToStart(job) {
  ask({
    title: `Start ${job.ID}?`, verb: 'Start job',
    body: () => h('p', 'It runs as it was when it was stopped.'),
    async action() {
      // A stop disables the scaling policies.
      const { Versions } = await get(route`job/${job.ID}/versions`, scope(job));
      const last = Versions.find((version) => !version.Stop);
      const TaskGroups = job.TaskGroups.map((group) => {
        const policy = last?.TaskGroups.find((was) => was.Name === group.Name)?.Scaling;
        return group.Scaling && policy ? { ...group, Scaling: { ...group.Scaling, Enabled: policy.Enabled } } : group;
      });
      await put('jobs', {
        Job: { ...job, TaskGroups, Stop: false }, Submission: await jobSource(job), EnforceIndex: true, JobModifyIndex: job.JobModifyIndex,
      }, scope(job));
    },
  });
}

// jobSource returns the text that a job was parsed from, or null. The version that a stop made may have none of its own.
export async function jobSource(job) {
  const at = (version) => unlessMissing(get(route`job/${job.ID}/submission`, { ...scope(job), version }));
  const found = (await at(job.Version)) ?? (job.Stop && job.Version > 0 ? await at(job.Version - 1) : null);
  return found && { Source: found.Source, Format: found.Format, Variables: found.Variables, VariableFlags: found.VariableFlags };
}

export function askToScale(job, group) {
  const values = { count: group.Count };
  const { Min: min = 0, Max: max } = group.Scaling ?? {};
  const fewer = () => group.Count - Number(values.count);
  ask({
    title: `Scale group ${group.Name}`, verb: 'Scale', done: `Group ${group.Name} has a new count.`,
    body: () => [
      field('Count', input(values, 'count', { type: 'number', required: true, min, max }), `Now ${group.Count}.${max ? ` Its policy allows ${min} to ${max}.` : ''}`),
      values.count !== '' && fewer() > 0 && h('p', `This stops ${count(fewer(), 'allocation')}.`),
    ],
    action: () => put(route`job/${job.ID}/scale`, { Count: Number(values.count), Target: { Group: group.Name }, Message: 'scaled in the web UI' }, scope(job)),
  });
}

function askToLaunch(job) {
  ask({
    title: `Launch ${job.ID} now?`, verb: 'Launch', done: 'Launched.',
    body: () => h('p', 'This adds one run, and leaves the schedule as it is.'),
    action: () => put(route`job/${job.ID}/periodic/force`, null, scope(job)),
  });
}

function askToDispatch(job) {
  const { Payload: payload, MetaRequired: required, MetaOptional: optional } = job.ParameterizedJob;
  const meta = Object.create(null);
  const values = { payload: '' };
  ask({
    title: `Dispatch ${job.ID}`, verb: 'Dispatch',
    body: () => [
      h('p', 'This makes one new job from this one.'),
      (required ?? []).map((name) => field(name, input(meta, name, { required: true }))),
      (optional ?? []).map((name) => field(`${name} (optional)`, input(meta, name, { placeholder: job.Meta?.[name] }))),
      payload !== 'forbidden' && field(payload === 'required' ? 'Payload' : 'Payload (optional)', textarea(values, 'payload', { rows: 4, required: payload === 'required' })),
    ],
    async action() {
      const Meta = Object.fromEntries(Object.entries(meta).filter(([, value]) => value));
      const Payload = btoa(Array.from(new TextEncoder().encode(values.payload), (byte) => String.fromCharCode(byte)).join(''));
      const { DispatchedJobID } = await put(route`job/${job.ID}/dispatch`, { Meta, Payload }, scope(job));
      go(to.job(DispatchedJobID, job.Namespace));
    },
  });
}
