import type { Stretch } from '../timeline/critical-path.ts';

/** Times on the page are in milliseconds from the left edge of the waterfall. */
export interface Bar {
  start: number;
  end: number;
  kind: Stretch['kind'] | 'run' | 'failed' | 'background';
  label: string;
  /** What to write on it, if there is room. */
  caption?: string;
  /** The row of what it waited for. */
  cause?: number;
}

/** Rows are in tree order: each is followed by all that lie below it. */
export interface Row {
  kind: 'run' | 'model' | 'call';
  name: string;
  /** A few words that tell it from others of the same name. */
  hint: string;
  depth: number;
  /** -1 for an outermost run. */
  parent: number;
  start: number;
  end: number;
  status: string;
  bars: Bar[];
  /** The parts of it that are on the critical path. */
  critical: [start: number, end: number][];
  facts: [label: string, value: string][];
  content: [label: string, text: string][];
}

export interface PageData {
  title: string;
  summary: string;
  duration: number;
  /** The critical path's time, by kind. */
  shares: [kind: Stretch['kind'], ms: number][];
  advice: { message: string; row: number }[];
  rows: Row[];
}
