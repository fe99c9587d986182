import { StringDecoder } from 'node:string_decoder';

const LONGEST_LINE = 65_536;

export interface Diversion {
  /** The stream as it was, for our own output. */
  direct: NodeJS.WriteStream;
  restore(): void;
}

/** Hands what others write to a stream, such as a tool's `console.log`, to `onLines` instead. */
export function divert(stream: NodeJS.WriteStream, onLines: (text: string) => void): Diversion {
  const write = stream.write.bind(stream);
  const decoder = new StringDecoder();
  let partial = '';
  stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    const text = partial + decoder.write(chunk);
    const end = text.length > LONGEST_LINE ? text.length : text.lastIndexOf('\n') + 1;
    partial = text.slice(end);
    if (end > 0) onLines(text.slice(0, end).replace(/\r?\n$/, ''));
    const done = rest.at(-1);
    if (typeof done === 'function') process.nextTick(done);
    return true;
  };
  return {
    direct: Object.create(stream, { write: { value: write } }) as NodeJS.WriteStream,
    restore: () => {
      stream.write = write;
      if (partial) onLines(partial);
    },
  };
}
