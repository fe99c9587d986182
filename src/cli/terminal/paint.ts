import { styleText } from 'node:util';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan' | 'magenta';

export type Paint = (style: Style, text: string) => string;

/** Colours text for a stream, unless it is piped or `NO_COLOR` is set. */
export function paintFor(stream: NodeJS.WriteStream): Paint {
  const coloured = stream.isTTY && stream.hasColors();
  return (style, text) =>
    coloured && text ? styleText(style, text, { validateStream: false }) : text;
}
