import { availableParallelism, cpus, totalmem, type } from 'node:os';
import { type Benchmark, fixed, markdown, type Target } from './harness/table.ts';

/** Each is the default export of the file of its name. */
const NAMES = [
  'batch',
  'stream',
  'cpu',
  'updates',
  'mixed',
  'faults',
  'scaling',
  'wide',
  'crowd',
  'imports',
  'plans',
  'background',
  'journal',
  'soak',
  'fleet',
  'proxy',
];

const asked = process.argv.slice(2);
const unknown = asked.find((name) => !NAMES.includes(name));
if (unknown !== undefined) {
  console.error(`There is no benchmark "${unknown}". Choose from: ${NAMES.join(', ')}.`);
  process.exit(2);
}

console.log(
  `Node ${process.versions.node} on ${type()}, ${availableParallelism()} cores ` +
    `(${cpus()[0]?.model.trim()}), ${fixed(totalmem() / 2 ** 30)} GB. The model is simulated.\n`,
);

const targets: Target[] = [];
for (const name of asked.length > 0 ? asked : NAMES) {
  console.log(`## ${name}\n`);
  const start = performance.now();
  try {
    const { default: run } = (await import(`./${name}.ts`)) as { default: Benchmark };
    for (const table of await run()) {
      console.log(`${markdown(table)}\n`);
      targets.push(...(table.targets ?? []));
    }
  } catch (error) {
    // A missed target is a figure to publish. Only a benchmark that could not run is a failure.
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
  }
  console.error(`${name} took ${fixed((performance.now() - start) / 1000)} s\n`);
}

const missed = targets.filter(({ met }) => !met);
console.log(`${targets.length - missed.length} of ${targets.length} targets met.`);
for (const { name, measured, goal } of missed)
  console.log(`- Missed: ${name}, ${measured} (${goal})`);
