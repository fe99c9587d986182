import { formatMs } from '../terminal/format.ts';

const STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];
const STEPS_MS = [1, 2, 5, 10, 20, 50, 100, 200, 500, ...STEPS_S.map((seconds) => seconds * 1000)];
const CELLS_PER_TICK = 6;

/** A ruler of `width` cells for `spanMs`, such as `0────1s────2s──`. */
export function axis(spanMs: number, width: number): string {
  const least = (spanMs / width) * CELLS_PER_TICK;
  const step = STEPS_MS.find((ms) => ms >= least) ?? Math.ceil(least / 3_600_000) * 3_600_000;
  let ruler = '0';
  for (let ms = step; ms < spanMs; ms += step) {
    const label =
      step >= 100 && ms < 60_000 ? `${ms / 1000}s` : formatMs(ms).replace(/(?<=[mh])00[sm]$/, '');
    const cell = Math.floor((ms / spanMs) * width);
    if (cell > ruler.length && cell + label.length <= width) {
      ruler = ruler.padEnd(cell, '─') + label;
    }
  }
  return ruler.padEnd(width, '─');
}
