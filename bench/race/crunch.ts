import type { Job } from './runtime.ts';

export let checksum = 1;

/** A fixed amount of arithmetic, so that it takes longer when it has to share a core. */
export async function crunch({ tag, size }: Job): Promise<string> {
  for (let round = 0; round < size; round++) checksum = mix(checksum);
  return `done:${tag}`;
}

function mix(value: number): number {
  for (let step = 0; step < 10_000; step++) value = Math.imul(value ^ (value >>> 15), 0x2c1b3c6d);
  return value;
}
