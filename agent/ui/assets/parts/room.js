// What a node offers to jobs, and how much of it they hold.

import { mebibytes, megahertz, sum } from '../lib/format.js';
import { meter } from './basics.js';

const NOTHING = { Allocations: 0, CPU: 0, MemoryMB: 0, DiskMB: 0 };

// Each resource is its name, its field in nodes/usage, its place in a node, and its unit.
export const RESOURCES = [
  { name: 'CPU', field: 'CPU', of: (resources) => resources.Cpu.CpuShares, unit: megahertz },
  { name: 'Memory', field: 'MemoryMB', of: (resources) => resources.Memory.MemoryMB, unit: mebibytes },
  { name: 'Disk', field: 'DiskMB', of: (resources) => resources.Disk.DiskMB, unit: mebibytes },
];
export const [CPU, MEMORY] = RESOURCES;

export const usageOf = (usage, node) => usage[node.ID] ?? NOTHING;
export const offered = (resource, node) => resource.of(node.NodeResources) - resource.of(node.ReservedResources);
export const held = (resource, usage, node) => usageOf(usage, node)[resource.field];

export function roomMeter(resource, usage, nodes, name = resource.name) {
  return meter(name, sum(nodes, (node) => held(resource, usage, node)), sum(nodes, (node) => offered(resource, node)), resource.unit);
}
