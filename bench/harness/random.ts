import { createHash } from 'node:crypto';

/** Numbers from 0 to 1 that depend on `seed` alone. */
export function seeded(seed: string): () => number {
  let drawn = 0;
  return () => createHash('sha1').update(`${seed} ${drawn++}`).digest().readUInt32BE() / 2 ** 32;
}

/** Quantiles of tool latency in ms. The middle three are those of coding agents' public traces. */
const TAIL = [
  [0, 10],
  [0.5, 300],
  [0.9, 13_600],
  [0.99, 216_000],
  [1, 600_000],
] as const;

/** The latency at quantile `q`, interpolated on a log scale. */
export function longTailMs(q: number): number {
  const above = TAIL.findIndex(([at]) => at > q);
  const [[from, low], [to, high]] = [TAIL[above - 1]!, TAIL[above]!];
  return low * (high / low) ** ((q - from) / (to - from));
}
