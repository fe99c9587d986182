import type { Row } from './timeline.ts';

export interface Placed {
  row: Row;
  depth: number;
}

export const hasFailed = ({ status }: Row): boolean => status !== undefined && status !== 'ok';

/** A failure takes a second line, for its error. */
const heightOf = ({ row }: Placed): number => (hasFailed(row) ? 2 : 1);

function rank(row: Row): number {
  if (row.endedAt === undefined) return row.phases.at(-1)?.running ? 0 : 1;
  return hasFailed(row) ? 2 : 3;
}

/** The rows that fit in `height` lines: those that run, wait or failed, and then the latest. */
export function chooseRows(rows: Row[], height: number): { shown: Placed[]; hidden: number } {
  const all = flatten(rows, 0);
  if (all.reduce((sum, placed) => sum + heightOf(placed), 0) <= height) {
    return { shown: all, hidden: 0 };
  }
  const ranked = [0, 1, 2, 3].flatMap((wanted) => {
    const group = all.filter(({ row }) => rank(row) === wanted);
    return wanted === 3 ? group.reverse() : group;
  });
  const chosen = new Set<Placed>();
  let left = height - 1;
  for (const placed of ranked) {
    if ((left -= heightOf(placed)) < 0) break;
    chosen.add(placed);
  }
  return { shown: all.filter((placed) => chosen.has(placed)), hidden: all.length - chosen.size };
}

const flatten = (rows: Row[], depth: number): Placed[] =>
  rows.flatMap((row) => [{ row, depth }, ...flatten(row.children, depth + 1)]);
