import type { RunEvent } from '../../agent/events.ts';
import { formatMs } from '../terminal/format.ts';
import { oneLine } from '../terminal/printable.ts';
import type { Screen } from '../terminal/screen.ts';
import type { View } from './open-view.ts';
import { type Row, runningMs, Timeline } from './timeline.ts';

/** One line for each thing that happens, for logs and pipes. */
export function plainView(screen: Screen): View {
  const timeline = new Timeline();
  return {
    record: (event) => {
      const row = timeline.record(event);
      const [verb, text] = (row && describe(event, row)) ?? [];
      if (!verb) return;
      const seconds = (event.at - (timeline.startedAt ?? event.at)) / 1000;
      screen.note(`${seconds.toFixed(2).padStart(6)}s ${verb.padEnd(7)} ${text}`);
    },
    close: () => {},
  };
}

function describe(event: RunEvent, row: Row): [verb: string, text: string] | undefined {
  const name = row.number ? `#${row.number} ${row.name}` : row.name;
  const ms = runningMs(row, event.at);
  const took = ms === undefined ? '' : ` (${formatMs(ms)})`;
  switch (event.type) {
    case 'model-start':
      return ['model', `${name} for ${oneLine(event.agent)}, turn ${event.turn}`];
    case 'model-error':
      // The command's last line tells of a failure that is final.
      return event.retryInMs === undefined ? undefined : ['retry', `${name} ${row.note}`];
    case 'call-retry':
      return ['retry', `${name} ${row.note}`];
    case 'model-wait':
    case 'call-wait':
      return ['wait', `${name} ${row.note}`];
    case 'call-start':
      return ['start', `${name} ${row.detail}`.trimEnd()];
    case 'call-background':
      return ['detach', `${name} goes on ${row.note}`];
    case 'call-paused':
    case 'call-end':
      return [row.status ?? '', `${name}${took} ${row.note}`];
    default:
      return undefined;
  }
}
