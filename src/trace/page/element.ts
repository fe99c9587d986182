/// <reference lib="dom" />

type Child = Node | string | false | undefined;

/** Makes an element. Strings become text nodes, so nothing given to it can be markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== false && child !== undefined));
  return made;
}

export const swatch = (kind: string): HTMLElement => element('i', { className: `swatch ${kind}` });
