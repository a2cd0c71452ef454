// Writing a job, planning it, and running exactly what was planned.

import { get, put, route } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, entries } from '../lib/format.js';
import { to } from '../lib/links.js';
import { go } from '../lib/router.js';
import { card, folded, heading, link, note } from '../parts/basics.js';
import { attempt, taskError } from '../parts/dialog.js';
import { diff } from '../parts/diff.js';
import { loaded, notice } from '../parts/feedback.js';
import { field, namespaceField, textarea } from '../parts/forms.js';
import { jobSource } from '../parts/job-actions.js';
import { isParent, jobFrame } from '../parts/job-frame.js';
import { placementFailures } from '../parts/placement.js';

const EFFECTS = {
  Place: 'start', Canary: 'start as canary', InPlaceUpdate: 'update in place', DestructiveUpdate: 'replace',
  Migrate: 'move', Stop: 'stop', Preemptions: 'evict from other jobs', Ignore: 'leave alone',
};

// What was typed and not run is still there after a visit to another page.
const drafts = new Map();
const isEdited = (draft) => Boolean(draft) && draft.text !== draft.original;

addEventListener('beforeunload', (event) => {
  if ([...drafts.values()].some(isEdited)) event.preventDefault();
});

function keepDraft(key, text, more) {
  if (!isEdited(drafts.get(key))) drafts.set(key, { key, text, original: text, variables: '', namespace: 'default', ...more });
  return Object.assign(drafts.get(key), { plan: null, error: null });
}

export function runJobPage(live) {
  const namespaces = live.once(() => get('namespaces'));
  const draft = keepDraft('', '');
  return {
    title: 'Run a job',
    view: () => [heading({ trail: [link('/ui/jobs', 'Jobs')], title: 'Run a job' }), editor(draft, namespaceField(draft, namespaces))],
  };
}

export function editJobPage(live, id, namespace) {
  const opened = live.once(async () => {
    const { WaitingFor, ...job } = await get(route`job/${id}`, { namespace });
    const source = await jobSource(job).catch((error) => (error.status === 403 ? { withheld: true } : Promise.reject(error)));
    const stored = { withheld: source?.withheld, text: source?.Source, variables: variablesOf(source), namespace };
    const refusal = stored.text && await parse(stored).then(() => null, (error) => error.status === 400 && error.message);
    const usable = Boolean(stored.text) && !refusal;
    const text = usable ? stored.text : JSON.stringify(job, (_, value) => value ?? undefined, 2);
    return keepDraft(to.job(id, namespace), text, { namespace, id, version: job.Version, stored, refusal, variables: usable ? stored.variables : '' });
  });
  return jobFrame(live, id, namespace).page('Definition', (job) => loaded(opened, 'its definition', (draft) => [
    job.Version !== draft.version && notice('warn', `This text is of version ${draft.version}, and the job is now at version ${job.Version}. The plan shows what running it would undo.`),
    editor(draft, whyJSON(draft)),
    draft.refusal && folded('Source file', h('pre.padded.lines', draft.stored.text)),
  ]));
}

// The agent has none of the files that a source reads with file(), and takes no -var flags.
function whyJSON({ stored, refusal }) {
  if (stored.withheld) return note('Your token may not submit this job, so this is its JSON without its credentials.');
  if (!stored.text) return note('No source file is stored for this version, so this is its JSON.');
  return refusal && h('details.note', h('summary', 'The agent cannot parse its source file, so this is its JSON.'), h('span.lines', refusal));
}

// The API's parser takes variables only as a file, so those that were given as flags are added to it.
function variablesOf(source) {
  const flags = entries(source?.VariableFlags).map(([name, value]) => `${name} = ${/^\s*[[{]/.test(value) ? value : JSON.stringify(value).replace(/[$%]\{/g, (open) => open[0] + open)}`);
  return [source?.Variables, ...flags].filter(Boolean).join('\n');
}

const inputOf = (draft) => JSON.stringify([draft.text, draft.variables, draft.namespace]);

function editor(draft, extra) {
  const plan = draft.plan?.input === inputOf(draft) ? draft.plan : null;
  const onsubmit = (event) => {
    event.preventDefault();
    // On a narrow screen, the answer is below the fold.
    attempt(draft, () => makePlan(draft)).then(() => requestAnimationFrame(() => document.getElementById('plan')?.scrollIntoView({ block: 'nearest' })));
  };
  const onchange = (event) => attempt(draft, async () => { draft.text = (await textOf(event.target.files[0])) ?? draft.text; });
  return h('div.columns',
    card('Job file', h('form.padded.stack', { onsubmit },
      extra,
      textarea(draft, 'text', { class: 'editor', rows: 22, wrap: 'off', required: true, 'aria-label': 'Job file', placeholder: 'HCL or JSON' }),
      h('details', h('summary', `HCL variables${draft.variables ? ' (set)' : ''}`), field('As in a file for -var-file', textarea(draft, 'variables', { rows: 4 }))),
      h('div.row.spread',
        h('input', { type: 'file', 'aria-label': 'Load a file', onchange }),
        h('button', { class: !plan && 'primary', disabled: draft.busy }, 'Plan')))),
    card('Plan', h('div.padded.stack', { id: 'plan', 'aria-live': 'polite' },
      taskError(draft),
      plan ? planView(draft, plan) : !draft.error && note('Plan shows what would change. Nothing happens until you run it.'))));
}

// Unlike file.text(), a FileReader heeds a byte order mark, and so reads the UTF-16 that PowerShell writes.
function textOf(file) {
  return file && new Promise((resolve, reject) => {
    const reader = new FileReader();
    Object.assign(reader, { onload: () => resolve(reader.result), onerror: () => reject(reader.error) }).readAsText(file);
  });
}

async function parse({ text, variables, namespace }) {
  if (!text.trimStart().startsWith('{')) {
    return { Job: await put('jobs/parse', { JobHCL: text, Variables: variables }, { namespace }), Submission: { Source: text, Format: 'hcl2', Variables: variables } };
  }
  const parsed = JSON.parse(text.trimStart());
  return { Job: parsed.Job ?? parsed, Submission: { Source: text, Format: 'json' } };
}

async function makePlan(draft) {
  const input = inputOf(draft);
  draft.plan = null;
  const request = await parse(draft);
  if (!request.Job.ID) throw new Error('The job has no ID.');
  const namespace = request.Job.Namespace || draft.namespace;
  const answer = await put(route`job/${request.Job.ID}/plan`, { Job: request.Job, Diff: true }, { namespace });
  draft.plan = { input, request, namespace, answer };
}

function planView(draft, { request, namespace, answer }) {
  const { ID: id } = request.Job;
  const exists = answer.JobModifyIndex > 0;
  const run = async () => {
    // The index refuses the run if someone has changed the job since the plan.
    await put('jobs', { ...request, EnforceIndex: true, JobModifyIndex: answer.JobModifyIndex }, { namespace });
    drafts.delete(draft.key);
    go(to.job(id, namespace));
  };
  return [
    h('p', exists ? 'This updates the existing job ' : 'This creates the job ', h('strong', id), ` in namespace ${namespace}.`),
    draft.id && (draft.id !== id || draft.namespace !== namespace) && notice('warn', `That is another job: ${draft.id} stays as it is.`),
    isParent(request.Job) && h('p', 'It starts nothing by itself. Each of its runs would have:'),
    h('ul.effects', entries(answer.Annotations?.DesiredTGUpdates).map(([group, updates]) => h('li', h('strong', group), ': ',
      Object.entries(EFFECTS).filter(([kind]) => updates[kind]).map(([kind, verb]) => `${count(updates[kind], 'allocation')} to ${verb}`).join(', ') || 'no change'))),
    placementFailures(answer.FailedTGAllocs),
    answer.Warnings && notice('warn', h('span.lines', answer.Warnings)),
    answer.Diff && (exists ? diff(answer.Diff) : h('details', h('summary', 'All its settings'), diff(answer.Diff))),
    h('div.row.end', h('button.primary', { disabled: draft.busy, onclick: () => attempt(draft, run) }, 'Run')),
  ];
}
