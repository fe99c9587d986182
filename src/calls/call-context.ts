import type { Attempt } from './attempt.ts';
import type { Call } from './call.ts';
import { mapInChunks } from './map-in-chunks.ts';
import type { CallContext } from './tool-types.ts';

const SLICE_MS = 8;
const GO_ON = Promise.resolve();

export function callContext(call: Call, attempt: Attempt): CallContext {
  const { id, name, runId, context } = call.info;
  let sliceEnd = performance.now() + SLICE_MS;

  const giveWay = async (): Promise<void> => {
    await new Promise((resolve) => setTimeout(resolve, 0));
    attempt.signal.throwIfAborted();
    sliceEnd = performance.now() + SLICE_MS;
  };

  const self: CallContext = {
    id,
    name,
    runId,
    context,
    attempt: attempt.number,
    resumed: Boolean(call.record.started),
    get signal() {
      return attempt.signal;
    },
    progress: (data) => {
      if (attempt.running && !call.settled)
        call.session.emit({ type: 'call-progress', id, name, data });
    },
    yield: () => (performance.now() < sliceEnd && !attempt.aborted ? GO_ON : giveWay()),
    map: (items, fn, options) => mapInChunks(call, self, items, fn, options),
  };
  return self;
}
