import type { Readable } from 'node:stream';

export const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;

const NEWLINE = 0x0a;

export interface LineHandlers {
  /** Gets the bytes as they came, with the line's end. */
  onLine: (line: Buffer) => void;
  /** Nothing is read after it. */
  onOverflow: (error: RangeError) => void;
}

/** Unlike `node:readline`, it keeps the bytes, splits at line feeds alone, and has a limit. */
export function readLines(source: Readable, { onLine, onOverflow }: LineHandlers): void {
  let pieces: Buffer[] = [];
  let size = 0;

  const flush = (): void => {
    const line = Buffer.concat(pieces);
    pieces = [];
    size = 0;
    onLine(line);
  };

  const onData = (chunk: Buffer): void => {
    for (let start = 0; start < chunk.length;) {
      const end = chunk.indexOf(NEWLINE, start) + 1;
      const piece = chunk.subarray(start, end || chunk.length);
      pieces.push(piece);
      size += piece.length;
      start += piece.length;
      if (size > MAX_MESSAGE_BYTES) {
        pieces = [];
        source.off('data', onData);
        return onOverflow(new RangeError(`a message is over ${MAX_MESSAGE_BYTES / 2 ** 20} MiB`));
      }
      if (end) flush();
    }
  };

  source.on('data', onData).on('end', () => {
    if (pieces.length > 0) onData(Buffer.of(NEWLINE));
  });
}

const decoder = new TextDecoder();

/** Servers also print banners and logs, so a line that is no JSON is no error. */
export function parseLine(line: Buffer): unknown {
  try {
    return JSON.parse(decoder.decode(line));
  } catch {
    return undefined;
  }
}
